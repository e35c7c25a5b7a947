"""The checked form of a config's keys, but for its task and its model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from rspn.errors import InputError
from rspn.nodes.activations import ACTIVATIONS
from rspn.training.callback import Callback
from rspn.training.devices import choose_device
from rspn.training.evaluation import Verdict, merit

Rule = tuple[str, Callable[[Any], bool]]


@dataclass(frozen=True)
class Growth:
    """See `rspn/configs/grow/cascade.yaml`."""

    units: list[str]
    recurrent: bool | None
    kernels: list[int]
    runs: list[str]
    tries: int
    epochs: int
    recruits: int
    patience: int


@dataclass(frozen=True)
class Pruning:
    """See `rspn/configs/prune/skeleton.yaml`."""

    tolerance: float
    steps: int
    patience: int


@dataclass(frozen=True)
class Settings:
    """`rspn/configs/trainer/default.yaml` has the defaults, and says what each setting means."""

    seed: int
    resume: bool
    device: str
    grow: Growth | None
    prune: Pruning | None
    steps: int
    batch_size: int
    optimiser: Any
    scheduler: Any
    """Each is a name or `{type: NAME, ...}`; from Python also an object, or what makes one."""
    warmup: int | None
    learning_rate: float
    final_rate: float
    weight_decay: float
    clip: float | None
    validate_every: int
    patience: int | None
    monitor: str
    goal: float | None
    restarts: int
    harden: list[int] | None
    settle: list[str]
    truncate: int | None
    replay_every: int | None
    checkpoint_seconds: float
    method: str
    search: str
    population: int | None
    spread: float
    edge_cost: float | None
    callback: Callback | None = None

    def __post_init__(self) -> None:
        if self.edge_cost is not None and (self.method == "bptt" or self.grow):
            raise InputError("trainer.edge_cost needs evolution: leave out method=bptt and grow.")
        if self.truncate and (self.method == "evolution" or self.edge_cost is not None):
            raise InputError("trainer.truncate is for BPTT, so it cannot go with evolution.")
        if self.truncate and self.replay_every:
            raise InputError("Give trainer.truncate or trainer.replay_every, not both.")

    @staticmethod
    def of(config: dict[str, Any]) -> "Settings":
        if (device := config.get("device", "auto")) != "auto":
            choose_device(device)  # refuses one that is not there
        return Settings(
            **_checked(config, _ROOT, ""),
            device=device,
            **_section(config, "trainer", _TRAINER),
            grow=Growth(**_section(config, "grow", _GROW)) if "grow" in config else None,
            prune=Pruning(**_section(config, "prune", _PRUNE)) if "prune" in config else None,
        )

    def meets_goal(self, verdict: Verdict) -> bool:
        goal, monitor = self.goal, self.monitor
        return goal is not None and verdict.rank(monitor)[0] >= merit(monitor, goal)

    def hardness_at(self, step: int) -> float:
        if self.harden is None:
            return 0.0
        first, last = self.harden
        return min(max((step - first) / (last - first), 0.0), 1.0)


def _section(config: dict[str, Any], key: str, rules: dict[str, Rule]) -> dict[str, Any]:
    given = config.get(key)
    if not isinstance(given, dict):
        raise InputError(f"{key} should be a mapping of settings, got {given!r}.")
    for name in given.keys() - rules.keys():
        raise InputError(f"{key} has no setting {name!r}; it has {', '.join(rules)}.")
    return _checked(given, rules, f"{key}.")


def _checked(given: dict[str, Any], rules: dict[str, Rule], prefix: str) -> dict[str, Any]:
    for name, (expected, holds) in rules.items():
        if not holds(given.get(name)):
            got = repr(given[name]) if name in given else "nothing"
            raise InputError(f"{prefix}{name} should be {expected}, got {got}.")
    return {name: given.get(name) for name in rules}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _is_span(value: Any) -> bool:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and all(map(_is_number, value)) and value[0] < value[1]


def _names_an_object(value: Any) -> bool:
    return isinstance(value, str | dict | Optimizer | LRScheduler) or callable(value)


def _whole(least: int, most: float = math.inf) -> Rule:
    span = f"from {least} up" if most == math.inf else f"from {least} to {most:,}"
    return f"a whole number {span}", lambda value: type(value) is int and least <= value <= most


def _list_of(rule: Rule) -> Rule:
    return (
        f"a list, each {rule[0]}",
        lambda all_: isinstance(all_, list) and all(map(rule[1], all_)),
    )


def _among(*names: str) -> Rule:
    return f"one of {', '.join(names)}", lambda value: value in names


def _optional(rule: Rule) -> Rule:
    return f"{rule[0]} or null", lambda value: value is None or rule[1](value)


_POSITIVE: Rule = ("a number above 0", lambda value: _is_number(value) and value > 0)
_NOT_NEGATIVE: Rule = ("a number from 0 up", lambda value: _is_number(value) and value >= 0)
_BOOLEAN: Rule = ("true or false", lambda value: isinstance(value, bool))
_ROOT: dict[str, Rule] = {
    "seed": _whole(0),
    "resume": _BOOLEAN,
}
_GROW: dict[str, Rule] = {
    "units": _list_of(_among(*(name for name in ACTIVATIONS if "softmax" not in name))),
    "recurrent": _optional(_BOOLEAN),
    "kernels": _list_of(_whole(1)),
    "runs": _list_of(("a run folder", lambda value: isinstance(value, str))),
    "tries": _whole(1, 10_000),
    "epochs": _whole(1),
    "recruits": _whole(0),
    "patience": _whole(1),
}
_PRUNE: dict[str, Rule] = {"tolerance": _NOT_NEGATIVE, "steps": _whole(0), "patience": _whole(1)}
_TRAINER: dict[str, Rule] = {
    "steps": _whole(1),
    "batch_size": _whole(1),
    "optimiser": ("a name or {type: NAME, ...}", _names_an_object),
    "scheduler": _optional(("a name or {type: NAME, ...}", _names_an_object)),
    "warmup": _optional(_whole(0)),
    "learning_rate": _POSITIVE,
    "final_rate": _NOT_NEGATIVE,
    "weight_decay": _NOT_NEGATIVE,
    "clip": _optional(_POSITIVE),
    "validate_every": _whole(1),
    "patience": _optional(_whole(1)),
    "monitor": ("loss or the name of a score", lambda value: isinstance(value, str)),
    "goal": _optional(("a number", _is_number)),
    "restarts": _whole(0),
    "harden": _optional(("[first step, later step]", _is_span)),
    "settle": _list_of(("a node's name", lambda value: isinstance(value, str))),
    "truncate": _optional(_whole(1)),
    "replay_every": _optional(_whole(1)),
    "checkpoint_seconds": _NOT_NEGATIVE,
    "method": _among("auto", "bptt", "evolution"),
    "search": _among("auto", "cma", "genetic"),
    "population": _optional(_whole(4, 100_000)),
    "spread": _POSITIVE,
    "edge_cost": _optional(_NOT_NEGATIVE),
}
