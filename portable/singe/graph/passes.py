"""The order in which a graph is improved."""

from . import fusing, recognizing, simplifying, weighting
from .rewriting import Rewriter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .ir import Graph


def optimized(graph: "Graph", precision: "str | None") -> "Graph":
    # Patterns must be recognized before fusion hides them, and only products without an epilogue are merged.
    sweeps = [
        (*simplifying.RULES, *recognizing.RULES, *weighting.RULES),
        (*simplifying.SHARING, *fusing.RULES),
        fusing.EPILOGUES,
        (*simplifying.SHARING, *weighting.MERGING),
    ]
    for rules in sweeps + [fusing.ROUNDING] * (precision == "bf16"):
        Rewriter(graph, rules).run()
    return graph
