"""Where the time goes, op by op."""

from ..core.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .recording import Profile, current, profile
    from .records import Record

    __all__ = ["Profile", "Record", "current", "profile"]
else:
    __all__, __getattr__ = exports(
        __name__, {"profiling.recording": "Profile current profile", "profiling.records": "Record"}
    )
