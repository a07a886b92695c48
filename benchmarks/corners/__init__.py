"""Every public function, at sizes that no other benchmark uses. Each module here that has `CASES` takes part."""

import importlib
import pkgutil


def all_cases():
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "__main__"]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [case for module in modules for case in getattr(module, "CASES", ())]
