# Written by `python -m tools.stubs`. Do not edit.
from .compiling import compile as compile
from .function import Compiled as Compiled
from .ir import Graph as Graph
from .recorder import CaptureError as CaptureError
