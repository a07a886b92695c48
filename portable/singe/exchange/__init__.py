"""Tensors to and from other libraries, buffers and pickles, without a copy where memory can be shared."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "exchange.buffers": "borrow frombuffer",
        "exchange.dlpack": "dlpack_device from_dlpack to_dlpack",
        "exchange.ndarrays": "as_ndarray from_numpy to_numpy",
        "exchange.pickling": "deep_copy reduce_for_pickle shallow_copy",
    },
)
