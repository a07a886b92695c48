"""`compile`: capturing a function as a graph, improving the graph, and replaying it."""

from ..core.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .compiling import compile as compile
    from .function import Compiled as Compiled
    from .ir import Graph as Graph
    from .recorder import CaptureError as CaptureError

__all__, __getattr__ = exports(
    __name__,
    {"graph.compiling": "compile", "graph.function": "Compiled", "graph.ir": "Graph", "graph.recorder": "CaptureError"},
)
