"""A model's own functions, and how large inlining them makes it, which can be exponential in the size of the file."""

from ..formats.decoding import Malformed, brief

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .wire import Message

    Key = tuple[str, str, str]
    Size = tuple[int, int]  # in parts, and in copies of a graph that the function around it is given

MAX_NODES = 500_000  # with every function inlined
MAX_NESTING = 32  # of functions and subgraphs within each other

_PARTS = 16  # the inputs, outputs and attributes that count as one node


def check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise Malformed(f"functions and subgraphs are nested more than {MAX_NESTING} deep")


def _domain(message: "Message") -> str:
    domain: str = message.get("domain", "")
    return "" if domain == "ai.onnx" else domain


def key_of(message: "Message", name: str) -> "Key":
    return _domain(message), message.get(name, ""), message.get("overload", "")


def opsets_of(message: "Message") -> "dict[str, int]":
    """Of several versions of a domain, the highest holds."""
    opsets: "dict[str, int]" = {}
    for each in message.get("opsets", ()):
        opsets[_domain(each)] = max(each.get("version", 0), opsets.get(_domain(each), 0))
    return opsets


def _entries(message: "Message", names: str) -> int:
    return sum([len(message.get(name, ())) for name in names.split()])


class Functions:
    """Making one refuses a model that is too large or too deep, before anything is inlined."""

    def __init__(self, model: "Message") -> None:
        self.by_key: "dict[Key, Message]" = {}
        self._sizes: "dict[Key, Size]" = {}
        for each in model.get("functions", ()):
            if self.by_key.setdefault(key_of(each, "name"), each) is not each:
                raise Malformed(f"the function {brief(each.get('name', ''))} is defined twice")
        nodes = model["graph"].get("nodes", ()) if self.by_key else ()
        if sum([self._size(node, 0)[0] for node in nodes]) > MAX_NODES * _PARTS:
            raise Malformed(f"with its functions inlined, it has more than {MAX_NODES} nodes")

    def _body_size(self, body: "Message", depth: int) -> "Size":
        check_depth(depth)
        sizes = [self._size(node, depth) for node in body.get("nodes", ())]
        own = _entries(body, "inputs outputs opsets defaults") + _PARTS * _entries(body, "initializers sparse")
        return own + sum([parts for parts, _ in sizes]), sum([copies for _, copies in sizes])

    def _size(self, node: "Message", depth: int) -> "Size":
        """A function is taken to get its largest attribute wherever it refers to one."""
        key, own = key_of(node, "operator"), max(_PARTS, _entries(node, "inputs outputs attributes"))
        given = [self._attribute_size(each, depth) for each in node.get("attributes", ())] + [(0, 0)]
        if key not in self.by_key:
            return own + sum([parts for parts, _ in given]), sum([copies for _, copies in given])
        if key not in self._sizes:
            parts, copies = self._body_size(self.by_key[key], depth + 1)
            defaults = [self._attribute_size(each, depth + 1)[0] for each in self.by_key[key].get("defaults", ())]
            self._sizes[key] = parts + copies * max(defaults + [0]), copies
        parts, copies = self._sizes[key]
        return own + parts + copies * max([each for each, _ in given]), copies * max([each for _, each in given])

    def _attribute_size(self, attribute: "Message", depth: int) -> "Size":
        if attribute.get("reference"):
            return 0, 1
        return self._body_size(attribute["graph"], depth + 1) if "graph" in attribute else (0, 0)
