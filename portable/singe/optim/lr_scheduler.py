"""Learning-rate schedules. Most change the rate that they find, so that several can act on one optimizer."""

import math

from ..core.arguments import integer, real_number
from .optimizer import Optimizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any

__all__ = [
    "ConstantLR",
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "SequentialLR",
    "StepLR",
]

_PYTORCH_BOOKKEEPING = ("verbose", "_step_count", "_is_initial", "_get_lr_called_within_step")


class LRScheduler:
    """The base of all schedules. A subclass defines `get_lr`. Call `step` after the optimizer's."""

    _unsaved: "tuple[str, ...]" = ("optimizer",)

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{self._name}: expected an Optimizer, not {type(optimizer).__name__}")
        self.optimizer = optimizer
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
        for key in ("base_lrs", "_last_lr", "lr_lambdas", "_schedulers"):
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


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size = self._count("step_size", step_size, 1)
        self.gamma = real_number(self._name, "gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> "list[float]":
        return self._scaled(self.gamma if self.last_epoch and not self.last_epoch % self.step_size else 1)


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self, optimizer: Optimizer, milestones: "Iterable[int]", gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        epochs = [self._count("a milestone", epoch, 0) for epoch in milestones]
        self.milestones = {epoch: epochs.count(epoch) for epoch in epochs}
        self.gamma = real_number(self._name, "gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> "list[float]":
        return self._scaled(self.gamma ** self.milestones.get(self.last_epoch, 0))


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = real_number(self._name, "gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> "list[float]":
        return self._scaled(self.gamma if self._step_count > 1 else 1)


class ConstantLR(LRScheduler):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        self.factor = self._fraction("factor", factor)
        self.total_iters = self._count("total_iters", total_iters, 0)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> "list[float]":
        begins, ends = self.last_epoch == 0, self.last_epoch == self.total_iters
        return self._scaled(1 if begins == ends else self.factor if begins else 1 / self.factor)


class LinearLR(LRScheduler):
    """Scales the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor = self._fraction("start_factor", start_factor)
        self.end_factor = self._fraction("end_factor", end_factor, may_vanish=True)
        self.total_iters = self._count("total_iters", total_iters, 0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        progress = epoch / self.total_iters if self.total_iters else 1
        return self.start_factor * (1 - progress) + self.end_factor * progress

    def get_lr(self) -> "list[float]":
        epoch = self.last_epoch
        if self._resuming or epoch > self.total_iters:
            return self._scaled(1)
        return self._scaled(self._factor(epoch) / (self._factor(epoch - 1) if epoch else 1))


class CosineAnnealingLR(LRScheduler):
    """Takes the rate down to `eta_min` along half a cosine wave of `T_max` epochs, and then up again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max = self._count("T_max", T_max, 1)
        self.eta_min = real_number(self._name, "eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> "list[float]":
        rates, floor = self._scaled(1), self.eta_min
        if self._step_count == 1:
            return rates
        before, now = [(1 + math.cos(math.pi * (self.last_epoch - lag) / self.T_max)) / 2 for lag in (1, 0)]
        if (self.last_epoch - 1) % (2 * self.T_max) == self.T_max:  # at the trough there is no height to scale
            return [rate + (base - floor) * now for rate, base in zip(rates, self.base_lrs)]
        return [floor + (rate - floor) * now / before for rate in rates]


class LambdaLR(LRScheduler):
    """Sets the rate to the initial one times `lr_lambda(epoch)`. There may be one function for each group."""

    _unsaved = ("optimizer", "lr_lambdas")

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: "Callable[[int], float] | Sequence[Callable[[int], float]]",
        last_epoch: int = -1,
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = [lr_lambda] * count if callable(lr_lambda) else list(lr_lambda)
        if len(self.lr_lambdas) != count:
            raise ValueError(f"{self._name}: {len(self.lr_lambdas)} functions were given for {count} parameter groups")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> "list[float]":
        return [base * function(self.last_epoch) for base, function in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> "dict[str, Any]":
        """The position, and the attributes of those functions that are objects. Plain functions are not saved."""
        state = super().state_dict()
        state["lr_lambdas"] = [
            None if hasattr(function, "__name__") else dict(getattr(function, "__dict__", ()))
            for function in self.lr_lambdas
        ]
        return state

    def _load(self, state: "Mapping[str, Any]") -> None:
        super()._load(state)
        for function, attributes in zip(self.lr_lambdas, state["lr_lambdas"]):
            for key in attributes or ():
                setattr(function, key, attributes[key])


class SequentialLR(LRScheduler):
    """Runs one schedule after another. Each takes over at its milestone, from the initial rates."""

    _unsaved = ("optimizer", "_schedulers", "base_lrs", "_step_count")

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: "Sequence[LRScheduler]",
        milestones: "Sequence[int]",
        last_epoch: int = -1,
    ) -> None:
        self._schedulers = list(schedulers)
        self._milestones = [self._count("a milestone", epoch, 0) for epoch in milestones]
        if len(self._milestones) != len(self._schedulers) - 1 or self._milestones != sorted(self._milestones):
            raise ValueError(
                f"{self._name}: expected one rising milestone between each two schedules, not {milestones}"
            )
        if any(schedule.optimizer is not optimizer for schedule in self._schedulers):
            raise ValueError(f"{self._name}: every schedule must belong to the same optimizer")
        super().__init__(optimizer)
        for _ in range(self._count("last_epoch", last_epoch, -1) + 1):
            self.step()

    def step(self) -> None:
        self.last_epoch += 1
        current = self._schedulers[sum([epoch <= self.last_epoch for epoch in self._milestones])]
        if self.last_epoch == 0 or self.last_epoch in self._milestones:
            current._restart()
        else:
            current.step()
        self._last_lr = current.get_last_lr()

    def state_dict(self) -> "dict[str, Any]":
        state = super().state_dict()
        state["_schedulers"] = [schedule.state_dict() for schedule in self._schedulers]
        return state

    def _check(self, state: "Mapping[str, Any]") -> None:
        super()._check(state)
        for schedule, part in zip(self._schedulers, state["_schedulers"]):
            schedule._check(part)

    def _load(self, state: "Mapping[str, Any]") -> None:
        super()._load(state)
        for schedule, part in zip(self._schedulers, state["_schedulers"]):
            schedule._load(part)
