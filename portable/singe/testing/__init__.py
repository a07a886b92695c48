"""Checks for tensors, gradients and backends. They need no test framework, and run wherever singe does."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "testing.closeness": "assert_close",
        "testing.conformance": "check_backend",
        "testing.coverage": "op_table planned_calls",
        "testing.differences": "check_gradients",
        "testing.sampling": "Sample samples",
    },
)
