"""The GPU devices, which the plugin opens when they are first named."""

from . import __version__
from .core.backend import DEVICES
from .core.compat import ROOT, RUNTIME
from .core.host import new_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .core.backend import Device

_NAMES = ("cuda", "hip", "wgpu")
_opening = new_lock()


def first_mention(name: str, device: object) -> "Device":
    """The device that is not yet in `DEVICES`. PyTorch's "cuda:0" is another name for "cuda"."""
    kind = device[:-2] if isinstance(device, str) and device.endswith(":0") else device
    if kind not in _NAMES:
        names = [known.name for known in DEVICES]
        names += [gpu for gpu in _NAMES if gpu not in names]
        raise ValueError(f"{name}: there is no device {device!r}; the devices are {', '.join(names)}")
    with _opening:
        if kind not in DEVICES:
            DEVICES.append(_opened(str(kind)))
    return next(known for known in DEVICES if known == kind)


def _opened(kind: str) -> "Device":
    try:
        plugin = __import__("singe_native") if ROOT == "singe" else None
    except ImportError:
        plugin = None
    if plugin is None:
        advice = f"in singe's source folder, pip install './native[{kind}]'"
        raise RuntimeError(f"device {kind!r} needs the native plugin, which this {RUNTIME} lacks: {advice}")
    device: "Device" = plugin.open_gpu(kind, __version__)
    return device
