"""Where the time goes, op by op."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__, {"profiling.recording": "Profile current profile", "profiling.records": "Record"}
)
