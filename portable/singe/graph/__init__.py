"""`compile`: capturing a function as a graph, improving the graph, and replaying it."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {"graph.compiling": "compile", "graph.function": "Compiled", "graph.ir": "Graph", "graph.recorder": "CaptureError"},
)
