"""Tensors to and from other libraries, buffers and pickles, without a copy where memory can be shared."""

from ..core.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .buffers import borrow, frombuffer
    from .dlpack import dlpack_device, from_dlpack, to_dlpack
    from .ndarrays import as_ndarray, from_numpy, to_numpy
    from .pickling import deep_copy, reduce_for_pickle, shallow_copy

    __all__ = [
        "as_ndarray",
        "borrow",
        "deep_copy",
        "dlpack_device",
        "from_dlpack",
        "from_numpy",
        "frombuffer",
        "reduce_for_pickle",
        "shallow_copy",
        "to_dlpack",
        "to_numpy",
    ]
else:
    __all__, __getattr__ = exports(
        __name__,
        {
            "exchange.buffers": "borrow frombuffer",
            "exchange.dlpack": "dlpack_device from_dlpack to_dlpack",
            "exchange.ndarrays": "as_ndarray from_numpy to_numpy",
            "exchange.pickling": "deep_copy reduce_for_pickle shallow_copy",
        },
    )
