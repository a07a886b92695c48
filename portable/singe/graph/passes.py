"""The order in which a graph is improved."""

from . import fusing, recognizing, simplifying, weighting
from .rewriting import rewrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .ir import Graph


def optimized(graph: "Graph", precision: "str | None") -> "Graph":
    # Patterns must be recognized before fusion hides them, and only products without an epilogue are merged.
    sweeps = [
        (simplifying.RULES, recognizing.RULES, weighting.RULES),
        (fusing.LAYOUTS, simplifying.SHARING),
        (fusing.RULES,),
        (fusing.EPILOGUES,),
        (weighting.MERGING, simplifying.SHARING),
    ]
    for tables in sweeps + [(fusing.ROUNDING,)] * (precision == "bf16"):
        rewrite(graph, *tables)
    return graph
