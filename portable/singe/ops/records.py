"""Results with several parts. `collections.namedtuple` is not among the modules that computing may import."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor

    _Tensors = tuple[Tensor, ...]
else:
    _Tensors = tuple


class Record(_Tensors):
    """A tuple of tensors that are also attributes, under the names in a subclass's `fields`."""

    fields: "tuple[str, ...]" = ()

    def __getattr__(self, name: str) -> "Tensor":
        if name not in self.fields:
            raise AttributeError(f"{type(self).__name__} has the fields {self.fields}, and not {name!r}")
        return self[self.fields.index(name)]

    def __repr__(self) -> str:
        parts = [f"{name}={self[place]!r}" for place, name in enumerate(self.fields)]
        return type(self).__name__ + "(" + ", ".join(parts) + ")"


class Found(Record):
    """Elements, and their positions along an axis."""

    fields = ("values", "indices")
