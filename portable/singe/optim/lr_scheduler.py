"""Learning-rate schedules. Most change the rate that they find, so that several can act on one optimizer."""

import math

from ..core.arguments import one_of, real_number
from .optimizer import Optimizer
from .schedule import LRScheduler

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
    "OneCycleLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]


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


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and then lowers it far below its start, while the momentum does the opposite.

    Step it after every batch, `total_steps` or `epochs * steps_per_epoch` times.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: "float | Sequence[float]",
        total_steps: "int | None" = None,
        epochs: "int | None" = None,
        steps_per_epoch: "int | None" = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: "float | Sequence[float]" = 0.85,
        max_momentum: "float | Sequence[float]" = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError(f"{self._name}: give total_steps, or both epochs and steps_per_epoch")
            total_steps = self._count("epochs", epochs, 1) * self._count("steps_per_epoch", steps_per_epoch, 1)
        self.total_steps = self._count("total_steps", total_steps, 1)
        self._anneal_func_type = one_of(self._name, "anneal_strategy", anneal_strategy, ("cos", "linear"))
        rise = self._fraction("pct_start", pct_start, may_vanish=True) * total_steps - 1
        # Where each phase ends, and the keys of a group that hold its rate and momentum there.
        turns = [(0, "initial_lr", "max_momentum"), (rise, "max_lr", "base_momentum")]
        turns += [(2 * rise, "initial_lr", "max_momentum")] if three_phase else []
        turns += [(total_steps - 1, "min_lr", "max_momentum")]
        self._schedule_phases: "list[dict[str, Any]]" = [
            dict(zip(("start_lr", "start_momentum", "end_step", "end_lr", "end_momentum"), start[1:] + end))
            for start, end in zip(turns, turns[1:])
        ]
        settings = {"max_lr": self._for_each_group("max_lr", max_lr)}
        settings["initial_lr"] = [rate / div_factor for rate in settings["max_lr"]]
        settings["min_lr"] = [rate / final_div_factor for rate in settings["initial_lr"]]
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.use_beta1 = "betas" in optimizer.defaults
            if not self.use_beta1 and "momentum" not in optimizer.defaults:
                raise ValueError(f"{self._name}: this optimizer has no momentum, so pass cycle_momentum=False")
            settings["base_momentum"] = self._for_each_group("base_momentum", base_momentum)
            settings["max_momentum"] = self._for_each_group("max_momentum", max_momentum)
        for index, group in enumerate(optimizer.param_groups if last_epoch == -1 else ()):
            group.update({key: values[index] for key, values in settings.items()})
        super().__init__(optimizer, last_epoch)

    def _annealed(self, group: "dict[str, Any]", what: str) -> float:
        start = 0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        done = (self.last_epoch - start) / (phase["end_step"] - start) if phase["end_step"] != start else 1
        left = (1 + math.cos(math.pi * done)) / 2 if self._anneal_func_type == "cos" else 1 - done
        return float(group[phase["start_" + what]] * left + group[phase["end_" + what]] * (1 - left))

    def get_lr(self) -> "list[float]":
        if self.last_epoch > self.total_steps:
            raise ValueError(f"{self._name}: stepped {self.last_epoch} times, but total_steps is {self.total_steps}")
        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            momentum = self._annealed(group, "momentum")
            group.update({"betas": (momentum, group["betas"][1])} if self.use_beta1 else {"momentum": momentum})
        return [self._annealed(group, "lr") for group in self.optimizer.param_groups]


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` when the metric given to `step` has not improved for over `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: "float | Sequence[float]" = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)  # the base's constructor would take a step, for which there is no metric yet
        self.mode = one_of(self._name, "mode", mode, ("min", "max"))
        self.factor = self._fraction("factor", factor)
        self.patience = self._count("patience", patience, 0)
        self.threshold = real_number(self._name, "threshold", threshold)
        self.threshold_mode = one_of(self._name, "threshold_mode", threshold_mode, ("rel", "abs"))
        self.cooldown = self._count("cooldown", cooldown, 0)
        self.min_lrs = self._for_each_group("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, (list, tuple)) else min_lr
        self.eps = real_number(self._name, "eps", eps)
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._set(self._scaled(1))

    def _improves(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bar if self.mode == "min" else value > bar

    def step(self, metrics: "Any") -> None:  # type: ignore[override]
        """Go on to the next epoch, given this one's metric as a number or a tensor with no axes."""
        value, rates = real_number(self._name, "the metric", metrics), self._scaled(1)
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            floors = self._for_each_group(
                "min_lr", self.min_lrs if self.default_min_lr is None else self.default_min_lr
            )
            lowered = [max(rate * self.factor, floor) for rate, floor in zip(rates, floors)]
            rates = [low if rate - low > self.eps else rate for rate, low in zip(rates, lowered)]
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._set(rates)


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
        if any(isinstance(schedule, ReduceLROnPlateau) for schedule in self._schedulers):
            raise ValueError(f"{self._name}: ReduceLROnPlateau needs a metric at each step, so it cannot take part")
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
