"""The order in which a graph is improved."""

from . import fusing, recognizing, simplifying, training, weighting
from .rewriting import rewrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .ir import Graph


def optimized(graph: "Graph", precision: "str | None") -> "Graph":
    # Patterns must be recognized before fusion hides them, and only products without an epilogue are merged.
    rewrite(graph, simplifying.RULES, recognizing.RULES, weighting.RULES, training.RULES)
    training.assemble_parts(graph)
    sweeps = [
        (fusing.LAYOUTS, simplifying.SHARING),
        (fusing.RULES,),
        (fusing.EPILOGUES,),
        (weighting.MERGING, simplifying.SHARING),
    ]
    for tables in sweeps + [(fusing.ROUNDING,)] * (precision == "bf16"):
        rewrite(graph, *tables)
    return graph
