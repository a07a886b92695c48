"""What every learning-rate schedule has: a position, and a state that can be saved."""

from ..core.arguments import integer, real_number
from .optimizer import Optimizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

_PYTORCH_BOOKKEEPING = ("verbose", "_step_count", "_is_initial", "_get_lr_called_within_step")


class LRScheduler:
    """The base of all schedules. A subclass defines `get_lr`. Call `step` after the optimizer's."""

    _unsaved: "tuple[str, ...]" = ("optimizer",)

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        self.last_epoch = self._count("last_epoch", last_epoch, -1)
        for group in optimizer.param_groups:
            if last_epoch >= 0 and "initial_lr" not in group:
                raise KeyError(f"{self._name}: to resume at epoch {last_epoch}, every group needs an 'initial_lr'")
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs: "list[float]" = [group["initial_lr"] for group in optimizer.param_groups]
        self._step_count = 0
        self._last_lr: "Sequence[float]" = ()
        self.step()

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{self._name}: expected an Optimizer, not {type(optimizer).__name__}")
        self.optimizer = optimizer

    def _for_each_group(self, what: str, value: "float | Sequence[float]") -> "list[float]":
        count = len(self.optimizer.param_groups)
        values = value if isinstance(value, (list, tuple)) else [value] * count
        if len(values) != count:
            raise ValueError(f"{self._name}: {what} has {len(values)} values for {count} parameter groups")
        return [real_number(self._name, what, each) for each in values]

    def _count(self, what: str, value: int, least: int) -> int:
        if integer(self._name, what, value) < least:
            raise ValueError(f"{self._name}: {what} must be at least {least}, not {value}")
        return int(value)

    def _fraction(self, what: str, value: float, may_vanish: bool = False) -> float:
        if not 0 <= real_number(self._name, what, value) <= 1 or not (value or may_vanish):
            least = "at least 0" if may_vanish else "above 0"
            raise ValueError(f"{self._name}: {what} must be {least} and at most 1, not {value}")
        return value

    def _scaled(self, factor: float) -> "list[float]":
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _set(self, rates: "Sequence[float]") -> None:
        groups = self.optimizer.param_groups
        if len(rates) != len(groups):
            raise ValueError(f"{self._name}: made for {len(rates)} parameter groups, but there are now {len(groups)}")
        for group, rate in zip(groups, rates):
            group["lr"] = rate
        self._last_lr = tuple(rates)  # a new list would have a compiled step captured again

    def _restart(self) -> None:
        """Go to epoch 0, from the initial rates."""
        self._set(self.base_lrs)
        self.last_epoch, self._step_count = -1, 0
        self.step()

    def get_lr(self) -> "list[float]":
        """The rate of each group at `last_epoch`, which has just been advanced."""
        raise NotImplementedError(f"{self._name}: get_lr is not defined")

    def get_last_lr(self) -> "list[float]":
        """The rates that the last step set."""
        return list(self._last_lr)

    def step(self) -> None:
        """Go on to the next epoch."""
        self.last_epoch += 1
        self._step_count += 1
        self._set(self.get_lr())

    def state_dict(self) -> "dict[str, Any]":
        """The settings and the position. The rates in force are part of the optimizer's state."""
        state = {key: value for key, value in self.__dict__.items() if key not in self._unsaved}
        return dict(state, _last_lr=self.get_last_lr())

    def load_state_dict(self, state_dict: "Mapping[str, Any]") -> None:
        """Take over what `state_dict` returned. If it does not fit, nothing changes."""
        self._check(state_dict)
        self._load(state_dict)

    def _check(self, state: "Mapping[str, Any]") -> None:
        own = self.state_dict()
        odd = sorted([key for key in set(own) ^ set(state) if key not in _PYTORCH_BOOKKEEPING])
        if odd:
            raise ValueError(f"load_state_dict: this is not the state of {self._name}: they differ in {odd}")
        self._count("last_epoch", state["last_epoch"], -1)
        for key in ("base_lrs", "_last_lr", "min_lrs", "lr_lambdas", "_schedulers"):
            if key in own and len(state[key]) != len(own[key]):
                raise ValueError(f"load_state_dict: {key} has {len(state[key])} entries, not {len(own[key])}")

    def _load(self, state: "Mapping[str, Any]") -> None:
        for key in LRScheduler.state_dict(self):
            if key in state:
                setattr(self, key, state[key])

    @property
    def _resuming(self) -> bool:
        """A schedule made with `last_epoch` finds the rates where an earlier run left them."""
        return self._step_count == 1 and self.last_epoch > 0
