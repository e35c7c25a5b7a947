"""From `trainer.optimiser` and `trainer.scheduler` to the objects, and from objects to plain data.

A name finds a class of `torch.optim` and nothing else, so a config can run no other code.
"""

import inspect
from types import ModuleType
from typing import Any

import torch
from torch.optim import Optimizer, lr_scheduler

from rspn.errors import InputError
from rspn.training.optimiser.base import BaseOptimiser
from rspn.training.optimiser.built_in import Optimiser
from rspn.training.optimiser.pytorch import TorchOptimiser
from rspn.training.optimiser.rules import RULES
from rspn.training.optimiser.schedule import Rate, Schedule
from rspn.training.settings import Settings

_HOMES: dict[str, tuple[ModuleType, type]] = {
    "optimiser": (torch.optim, Optimizer),
    "scheduler": (lr_scheduler, lr_scheduler.LRScheduler),
}


def optimiser_and_schedule(
    net: torch.nn.Module, settings: Settings
) -> tuple[BaseOptimiser, Schedule]:
    if is_built_in(settings.optimiser):
        rate = Rate(settings.learning_rate)
        scheduler = _scheduler(settings.scheduler, rate)
        if not rate.param_groups[0]["momentum"]:
            built_in = Optimiser(net, settings.clip, settings.weight_decay, settings.optimiser)
            return built_in, Schedule(settings, rate, scheduler)
        # The scheduler cycles the momentum too, which only PyTorch's own optimisers allow.
        if settings.optimiser == "soap":
            raise InputError("With soap, give the scheduler cycle_momentum=false.")
    optimiser = _torch_optimiser(net, settings)
    inner = optimiser.inner
    return optimiser, Schedule(settings, inner, _scheduler(settings.scheduler, inner))


def take_objects(settings: dict[str, Any]) -> dict[str, Any]:
    """Take from `rspn.train`'s keywords those that a config could not hold."""
    if isinstance(scheduler := settings.get("scheduler"), lr_scheduler.LRScheduler):
        settings.setdefault("optimiser", scheduler.optimizer)
    roles = [
        r for r in ("optimiser", "scheduler") if not isinstance(settings.get(r, ""), str | dict)
    ]
    objects = {role: settings.pop(role) for role in roles}
    if not isinstance(objects.get("optimiser", Optimizer), type):
        for name in settings.keys() & {"learning_rate", "weight_decay"}:
            raise InputError(f"Give {name} to the optimiser itself, which would not use this one.")
    return objects


def check_names(settings: Settings) -> None:
    """Refuse a name that is not there, before any work starts."""
    if isinstance(settings.optimiser, str | dict) and not is_built_in(settings.optimiser):
        _named(settings.optimiser, "optimiser")
    if isinstance(settings.scheduler, str | dict):
        _named(settings.scheduler, "scheduler")


def is_built_in(optimiser: Any) -> bool:
    return isinstance(optimiser, str) and optimiser in RULES


def described(given: Any) -> Any:
    """An optimiser, a scheduler or a function that makes one, as a config would name it."""
    if given is None or isinstance(given, str | dict):
        return given
    if callable(given):
        return {"type": getattr(getattr(given, "func", given), "__name__", type(given).__name__)}
    values = given.defaults if isinstance(given, Optimizer) else vars(given)
    names = [name for name in inspect.signature(type(given)).parameters if name != "last_epoch"]
    arguments = {name: values[name] for name in names if _is_plain(values.get(name))}
    return {"type": type(given).__name__} | arguments


def _torch_optimiser(net: torch.nn.Module, settings: Settings) -> TorchOptimiser:
    given = settings.optimiser
    if isinstance(given, Optimizer):
        return TorchOptimiser(net, given, settings.clip)
    weights = list(net.parameters())  # frozen ones too, since a callback may unfreeze them
    if callable(given) and not isinstance(given, type):
        return TorchOptimiser(net, _made(given, "optimiser", weights), settings.clip)
    kind, arguments = _named(given, "optimiser")
    usual = {"lr": settings.learning_rate}
    if settings.weight_decay or "weight_decay" in inspect.signature(kind).parameters:
        usual["weight_decay"] = settings.weight_decay
    only_matrices = kind.__name__ == "Muon"  # its authors leave the rest to AdamW
    held = [weight for weight in weights if weight.ndim == 2 or not only_matrices]
    others = [weight for weight in weights if weight.ndim != 2 and only_matrices]
    inner = _made(kind, "optimiser", held, **usual | arguments)
    return TorchOptimiser(net, inner, settings.clip, others)


def _scheduler(given: Any, optimiser: Optimizer) -> Any:
    if given is None:
        return None
    if isinstance(given, str | dict):
        kind, arguments = _named(given, "scheduler")
        if isinstance(parts := arguments.get("schedulers"), list):
            arguments["schedulers"] = [_scheduler(part, optimiser) for part in parts]
        return _made(kind, "scheduler", optimizer=optimiser, **arguments)
    if callable(given):
        return _made(given, "scheduler", optimiser)
    if given.optimizer is not optimiser:
        raise InputError("The scheduler was made for another optimiser. Pass that one as well.")
    return given


def _named(given: Any, role: str) -> tuple[Any, dict[str, Any]]:
    """The class and its arguments. Letter case does not matter."""
    if isinstance(given, type):
        return given, {}
    arguments = dict(given) if isinstance(given, dict) else {"type": given}
    name = arguments.pop("type", None)
    classes = _classes(*_HOMES[role])
    for known, kind in classes.items():
        if known.lower() == str(name).lower():
            return kind, arguments
    names = ", ".join(
        [*(RULES if role == "optimiser" and isinstance(given, str) else ()), *classes]
    )
    raise InputError(
        f"trainer.{role} should be NAME or {{type: NAME, ...}}, one of {names}; got {given!r}."
    )


def _classes(module: ModuleType, base: type) -> dict[str, type]:
    return {
        name: kind
        for name, kind in sorted(vars(module).items())
        if isinstance(kind, type) and issubclass(kind, base) and kind is not base and name[0] != "_"
    }


def _made(make: Any, role: str, /, *given: Any, **arguments: Any) -> Any:
    try:
        made = make(*given, **arguments)
    except (TypeError, ValueError, KeyError, IndexError, AssertionError) as error:
        raise InputError(f"trainer.{role}: {error}") from error
    if not isinstance(made, _HOMES[role][1]):
        raise InputError(f"The function for trainer.{role} returned {type(made).__name__}.")
    return made


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)
