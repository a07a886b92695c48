# Written by `python -m tools.stubs`. Do not edit.
from .buffers import borrow as borrow
from .buffers import frombuffer as frombuffer
from .dlpack import dlpack_device as dlpack_device
from .dlpack import from_dlpack as from_dlpack
from .dlpack import to_dlpack as to_dlpack
from .ndarrays import as_ndarray as as_ndarray
from .ndarrays import from_numpy as from_numpy
from .ndarrays import to_numpy as to_numpy
from .pickling import deep_copy as deep_copy
from .pickling import reduce_for_pickle as reduce_for_pickle
from .pickling import shallow_copy as shallow_copy
