"""Which backend the CPU uses: the `SINGE_*` variables, `configure`, and finding the plugin."""

from . import __version__
from .core.compat import MICROPYTHON, ROOT, RUNTIME, load
from .core.dispatch import forget_plans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike
    from typing import Any

    from .core.backend import Backend

_NAMES = ("native", "simd", "threads", "blas", "tf32")
_INSTRUCTION_SETS = ("avx512", "avx2", "neon", "off")
_MAX_THREADS = 256
_SWITCHES = {"1": True, "on": True, "true": True, "0": False, "off": False, "false": False}


class Features:
    """What is in use. `why` maps the name of each feature that is off to the reason."""

    tf32 = False

    def __init__(self, native: bool, simd: str, threads: int, blas: "str | None", why: "dict[str, str]") -> None:
        self.native = native
        self.simd = simd
        self.threads = threads
        self.blas = blas
        self.why = why

    def __repr__(self) -> str:
        values = f"native={self.native}, simd={self.simd!r}, threads={self.threads}, blas={self.blas!r}"
        return f"Features({values}, why={self.why})"


class _Configuration:
    """The switches that were asked for, and the features and backend that they come to."""

    def __init__(self, requests: "dict[str, Any]") -> None:
        self.requests = requests
        native, simd, threads, blas, tf32 = [requests.get(name) for name in _NAMES]
        plugin, absence = (None, "turned off") if native is False else _plugin()
        if plugin is None:
            if native is not False and (native or blas or simd not in (None, "off") or (threads or 1) > 1):
                raise RuntimeError(f"{requests} needs the native plugin: {absence}")
            why = {"native": absence, "simd": "needs native", "threads": "needs native", "blas": "needs native"}
            self.features = Features(False, "off", 1, None, why)
            self.backend: "Backend" = load("reference").Reference()
            return

        supported = plugin.instruction_sets()
        chosen = supported[0] if simd in (None, True) else simd
        if chosen not in supported or (simd is True and chosen == "off"):
            raise RuntimeError(f"cannot use simd={simd!r}: this CPU and build support {supported}")
        try:
            library = plugin.find_blas(blas) if blas else None
        except OSError as error:
            raise RuntimeError(f"cannot use blas={blas!r}: {error}")
        self.features = Features(True, chosen, threads or min(plugin.cores(), _MAX_THREADS), library, {})
        self.features.tf32 = bool(tf32)
        if chosen == "off":
            self.features.why["simd"] = "turned off" if simd else "this build has none that suits this CPU"
        if self.features.threads == 1:
            self.features.why["threads"] = "turned off" if threads else "only one core is available"
        if library is None:
            self.features.why["blas"] = "not requested" if blas is None else "turned off"
        self.backend = plugin.backend(chosen, self.features.threads, library)


class _Restorer:
    """What `configure` returns, so that a `with` block ends by undoing it."""

    def __init__(self, previous: "_Configuration | None") -> None:
        self.previous = previous

    def __enter__(self) -> Features:
        return features()

    def __exit__(self, *exception: object) -> None:
        _install(self.previous)


_current: "_Configuration | None" = None
_found: "tuple[Any, str] | None" = None


def features() -> Features:
    """The features in use, and why any is off."""
    return _configuration().features


def configure(
    *,
    native: "bool | None" = None,
    simd: "str | bool | None" = None,
    threads: "int | None" = None,
    blas: "str | PathLike[str] | bool | None" = None,
    tf32: "bool | None" = None,
) -> _Restorer:
    """Set switches for the whole process, or for a `with` block. Those left out stay as they are.

    `simd` is "avx512", "avx2", "neon", "off", or True for the best there is. `blas` is the name or path of a
    CBLAS library, True for the best there is, or False. `tf32` lets large float32 products on CUDA round their factors
    to 11 bits. Asking for something unavailable is a RuntimeError, and changes nothing.
    """
    requests = dict(_current.requests) if _current else _from_environment()
    for name, value in zip(_NAMES, (native, simd, threads, blas, tf32)):
        if value is not None:
            requests[name] = _checked("configure: " + name, name, value)
    restorer = _Restorer(_current)
    _install(_Configuration(requests))
    return restorer


def cpu_backend() -> "Backend":
    return _configuration().backend


def _configuration() -> _Configuration:
    global _current
    if _current is None:
        _current = _Configuration(_from_environment())
    return _current


def _install(configuration: "_Configuration | None") -> None:
    global _current
    _current = configuration
    forget_plans()


def _checked(source: str, name: str, value: "Any") -> "Any":
    if name in ("native", "tf32") and type(value) is not bool:
        raise ValueError(f"{source} must be on or off, not {value!r}")
    if name == "simd" and type(value) is not bool and value not in _INSTRUCTION_SETS:
        raise ValueError(f"{source} must be one of {_INSTRUCTION_SETS}, not {value!r}")
    if name == "threads" and not (type(value) is int and 1 <= value <= _MAX_THREADS):
        raise ValueError(f"{source} must be an integer from 1 to {_MAX_THREADS}, not {value!r}")
    if name == "blas" and type(value) is not bool:
        value = value.__fspath__() if hasattr(value, "__fspath__") else value
        if not (isinstance(value, str) and value):
            raise ValueError(f"{source} must be a name, a path, on or off, not {value!r}")
    return "off" if name == "simd" and value is False else value


def _from_environment() -> "dict[str, Any]":
    try:
        from os import getenv
    except ImportError:  # a host without an environment
        return {}
    requests = {}
    for name in _NAMES:
        variable = "SINGE_" + name.upper()
        text = (getenv(variable) or "").strip()
        if text:
            text = text if name == "blas" else text.lower()  # a path keeps its case
            value = int(text) if name == "threads" and text.isdigit() else _SWITCHES.get(text.lower(), text)
            requests[name] = _checked(variable, name, value)
    return requests


def _plugin() -> "tuple[Any, str]":
    """The plugin, or None and the reason."""
    global _found
    _found = _found or _find_plugin()
    return _found


def _find_plugin() -> "tuple[Any, str]":
    if MICROPYTHON or RUNTIME == "Pyodide" or ROOT != "singe":
        return None, f"the plugin does not serve {ROOT} on {RUNTIME}"
    try:
        plugin = __import__("singe_native")
    except ImportError:
        return None, f"singe-native is not installed in this {RUNTIME}"
    try:
        plugin.start(__version__)
    except (ImportError, OSError) as error:
        reason = f"singe-native is installed but cannot load: {error}"
        __import__("warnings").warn(reason + "; computing in pure Python", RuntimeWarning, stacklevel=2)
        return None, reason
    return plugin, ""
