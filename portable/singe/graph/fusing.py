"""Rules that save trips through memory: elementwise ops join one another, and the products before them."""

from ..core.dtypes import FLOAT, bfloat16, float32
from ..core.tensor import wrap
from ..nn.functional.windows import channels_last
from ..ops.casting import CAST
from ..ops.fused import FINISHED, FUSED, UNCHANGED
from .ir import BLANK, Node, alike, fresh, same, through

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor
    from ..ops.fused import Formula, Step
    from .rewriting import Rewriter, Rules

_MOST_INPUTS, _MOST_STEPS = 24, 48
_FEW_CHANNELS = 8  # a convolution reads an image with fewer in whatever layout it has


def _formula(node: Node) -> "Formula":
    if node.op is FUSED:
        return node.attrs[0]  # type: ignore[no-any-return]
    count, dtype = len(node.inputs), node.outputs[0].dtype
    if node.op is CAST and node.inputs[0].dtype is dtype:
        return UNCHANGED
    return ((node.op, (dtype, None) if node.op is CAST else node.attrs, tuple(range(count)), dtype),), (count,)


def _is_map(node: "Node | None") -> bool:
    return bool(node and node.op.elementwise and len(node.outputs) == 1 and node.inputs and node.outputs[0].size)


class _Splice:
    """Builds one formula from others. Until `finish`, inputs are numbered from -1 downwards."""

    def __init__(self) -> None:
        self.inputs: "list[Tensor]" = []
        self.steps: "list[Step]" = []

    def input(self, x: "Tensor") -> int:
        position = next((i for i, known in enumerate(self.inputs) if same(known, x)), len(self.inputs))
        self.inputs[position : position + 1] = [x]
        return -1 - position

    def inline(self, formula: "Formula", values: "list[int]") -> int:
        for op, attrs, operands, dtype in formula[0]:
            self.steps.append((op, attrs, tuple([values[operand] for operand in operands]), dtype))
            values.append(len(self.steps) - 1)
        return values[formula[1][0]]

    def finish(self, result: int) -> "Formula":
        def renumbered(value: int) -> int:
            return -1 - value if value < 0 else len(self.inputs) + value

        steps = [(op, attrs, tuple(map(renumbered, operands)), dtype) for op, attrs, operands, dtype in self.steps]
        return tuple(steps), (renumbered(result),)


def _only_view(node: Node, x: "Tensor") -> bool:
    return all(same(x, other) for other in node.inputs if other.storage is x.storage)


def _chain(graph: "Rewriter", node: Node) -> "list[Node] | None":
    for x in node.inputs if _is_map(node) else ():
        source = graph.sole_source(x)
        if source is None or not _is_map(source) or not _only_view(node, x):
            continue
        is_repeated = x.size != node.outputs[0].size or x.layout.overlaps
        views = [through(x, source.outputs[0], each) for each in source.inputs]
        if (is_repeated and source.op is not CAST) or any(view is None for view in views):
            continue
        splice = _Splice()
        inner = splice.inline(_formula(source), [splice.input(view) for view in views if view is not None])
        values = [inner if each.storage is x.storage else splice.input(each) for each in node.inputs]
        formula = splice.finish(splice.inline(_formula(node), values))
        if not splice.steps:
            out = node.outputs[0]
            return [Node(CAST, tuple(splice.inputs), (out.dtype, out.shape), node.outputs, node.writes)]
        if len(splice.inputs) <= _MOST_INPUTS and len(splice.steps) <= _MOST_STEPS:
            return [Node(FUSED, tuple(splice.inputs), (formula,), node.outputs, node.writes)]
    return None


def _join_in_place(graph: "Rewriter", node: Node) -> "list[Node] | None":
    """Parts that elementwise ops make for a concatenation alone can be written straight into it."""
    if not any(_is_map(graph.sole_source(x)) for x in node.inputs) or not node.outputs[0].size:
        return None
    (whole,), (axis,) = node.outputs, node.attrs
    places = whole.split([x.shape[axis] for x in node.inputs], axis)
    parts = [Node(CAST, (x,), (x.dtype, x.shape), (place,), True) for x, place in zip(node.inputs, places) if x.size]
    return [Node(BLANK, (), (whole.layout,), node.outputs)] + parts


def _lay_out_image(graph: "Rewriter", node: Node) -> "list[Node] | None":
    """Asking for channels last as an op of its own lets it be shared, or fused into what makes the image."""
    image = node.inputs[0]
    wanted = channels_last(image.layout, image.shape)
    if alike(image.layout, wanted) or image.shape[1] < _FEW_CHANNELS or not image.size:
        return None
    copy = Node(CAST, (image,), (image.dtype, image.shape), (fresh(wanted),))
    return [copy, Node(node.op, copy.outputs + node.inputs[1:], node.attrs, node.outputs)]


def _finished(product: Node, others: "Tensors", epilogue: "Formula", outputs: "Tensors", rounds: bool) -> "list[Node]":
    attrs = (product.op, product.attrs, len(product.inputs), epilogue, bfloat16 if rounds else None)
    return [Node(FINISHED, product.inputs + others, attrs, outputs)]


def _epilogue(graph: "Rewriter", node: Node) -> "list[Node] | None":
    if node.writes or not _is_map(node) or _formula(node) is UNCHANGED or node.outputs[0].dtype.kind != FLOAT:
        return None
    (out,), sources = node.outputs, [(graph.sole_source(x), x) for x in node.inputs]
    products = [(source, x) for source, x in sources if source and source.op.name in PRODUCTS.split()]
    for product, x in sorted(products, key=lambda pair: -graph.time(pair[0])):
        made = product.outputs[0]
        if x.size != made.size or not alike(x.layout, out.layout) or not _only_view(node, x):
            continue
        views = [made if each.storage is x.storage else through(made, x, each) for each in node.inputs]
        if not any(view is None for view in views):
            splice = _Splice()
            splice.input(made)
            result = splice.inline(_formula(node), [splice.input(view) for view in views if view is not None])
            outputs = (wrap(out.storage, made.layout),)
            return _finished(product, tuple(splice.inputs[1:]), splice.finish(result), outputs, False)
    return None


def _round(graph: "Rewriter", node: Node) -> "list[Node] | None":
    product, epilogue = node, UNCHANGED
    if node.op is FINISHED:
        op, attrs, count, epilogue, rounding = node.attrs
        product = Node(op, node.inputs[:count], attrs, node.outputs)
        if rounding:
            return None
    is_thin = product.op.name == "conv" and (product.attrs[-1] > 1 or product.inputs[0].shape[1] < _FEW_CHANNELS)
    if node.outputs[0].dtype is not float32 or is_thin or product.op.name not in ("conv", "linear", "matmul"):
        return None
    return _finished(product, node.inputs[len(product.inputs) :], epilogue, node.outputs, True)


PRODUCTS = "conv linear matmul quantized_linear integer_matmul"

LAYOUTS: "Rules" = [("conv", _lay_out_image)]
RULES: "Rules" = [("concat", _join_in_place), ("elementwise", _chain)]
EPILOGUES: "Rules" = [("elementwise", _epilogue)]
ROUNDING: "Rules" = [(PRODUCTS + " finished", _round)]
