"""Running outside the loop the calls that do not fuse but depend on no state.

The step itself runs once for all steps together, as far as the last such call. In the kernel, the
results of those calls are then inputs or weights.
"""

import collections
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rspn.engine.circuit import Circuit, Named
from rspn.engine.conditional import guard_opener
from rspn.engine.flat import flattened
from rspn.engine.fused import Fused, call_for, launch
from rspn.engine.internals import dispatch_mode, no_functorch, pytree
from rspn.engine.job import Job
from rspn.engine.recorder import Recorder
from rspn.engine.settings import Setting
from rspn.engine.sweep import Call
from rspn.engine.variants.variant import Variant
from rspn.engine.weights import as_real, read, swapped, weight_slots
from rspn.errors import BrokenCheck, MixesSamples, NotFusable

MOST_CALLS = 32

Site = tuple[Any, int]
"""A function of PyTorch's, and how often the step has called it before."""
Kind = Literal["step", "sample", "shared"]
"""What a result differs by."""


def run_hoisted(
    fused: Fused, inputs: Named, state: Named, job: Job, refusal: NotFusable
) -> tuple[Named, Named]:
    """As `fused.run`, which gave this `refusal`."""
    setting = fused.settings.current()
    given = flattened(setting, inputs, state, job)
    call, given = hoisted_call(fused.circuit, setting, given, job, fused.weights, refusal)
    return launch(call, call.as_taken(given))


def hoisted_call(
    circuit: Circuit,
    setting: Setting,
    given: list[Tensor],
    job: Job,
    weights: int,
    refusal: NotFusable,
) -> tuple[Call, list[Tensor]]:
    """As `call_for`, which gave this `refusal`, and with the tensors to give the kernel."""
    if isinstance(refusal, MixesSamples | BrokenCheck) or job.population or circuit.most_samples:
        raise refusal
    inputs = dict(zip(circuit.inputs, given, strict=False))
    state = dict(zip(circuit.state_names, given[len(inputs) :], strict=False))
    key = "hoisted", torch.is_grad_enabled(), *[part.shape[1:] for part in state.values()]
    sites: dict[Site, Kind] = setting.made.setdefault(key, {})
    while (failure := setting.made.get((key, "refusal"))) is None:
        results = _Results(circuit, sites)
        try:
            timed, others = results.of_steps(inputs, state, job)
        except NotFusable as found:
            setting.made[key, "refusal"] = str(found)
            raise
        except Exception as error:  # if the fault is the step's own, the eager engine will show it
            raise NotFusable(f"The step fails outside its loop: {error!r}.") from error
        variant = _Hoisted(circuit, sites, results, others)
        own = variant.setting(setting, (key, len(sites), *(t.shape[2:] for t in timed.values())))
        given = [*inputs.values(), *timed.values(), *state.values(), *read(own.slots).values()]
        try:
            return call_for(variant, own, given, job, weights), given
        except MixesSamples:
            raise
        except NotFusable as found:
            if not variant.found or len(sites) >= MOST_CALLS:
                setting.made[key, "refusal"] = str(found)
            sites.update(variant.found)
    raise NotFusable(failure)


class _Interception(TorchFunctionMode):
    def __init__(self, handle: Callable[[Site, Any, Any], Any]) -> None:
        super().__init__()
        self._handle, self._counts = handle, collections.Counter[Any]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._counts[func] += 1
        return self._handle((func, self._counts[func]), args, kwargs or {})


class _Finished(BaseException):
    """Ends a step early, whatever errors it catches."""


class _Results:
    """The tensors that some calls of a step return, as real numbers under names of their own."""

    def __init__(self, circuit: Circuit, sites: Mapping[Site, Kind]) -> None:
        self._circuit, self._sites = circuit, dict(sites)
        self.forms: dict[Site, tuple[Any, list[tuple[str, bool]]]] = {}
        self.kinds: dict[str, Kind] = {}

    def of_step(self, inputs: Named, state: Named, blank: Tensor) -> tuple[Named, Named]:
        """Those that differ by step, and the others."""
        found: Named = {}
        waiting = set(self._sites)

        def handle(site: Site, args: Any, kwargs: Any) -> Any:
            if site not in waiting:
                return site[0](*args, **kwargs)
            generator = _generator_state()
            result = site[0](*args, **kwargs)
            if self._sites[site] != "step" and _generator_state() != generator:
                raise NotFusable(f"{site[0].__name__} draws random numbers, and does not fuse.")
            found.update(self._named(site, result, len(blank)))
            waiting.remove(site)
            if not waiting:
                raise _Finished
            return result

        if waiting:
            with suppress(_Finished), _EveryBranch(), _Interception(handle):
                self._circuit.step(inputs, state, blank)
        timed = {name: found.pop(name) for name in list(found) if self.kinds[name] == "step"}
        return timed, found

    def of_steps(self, inputs: Named, state: Named, job: Job) -> tuple[Named, Named]:
        blank = job.blank(job.batch)
        if "step" not in self._sites.values():
            return self.of_step({name: x[:, 0] for name, x in inputs.items()}, state, blank)
        axes: Any = 1, None, None
        at_once = torch.vmap(self.of_step, axes, axes[:2], randomness="different")
        with suppress(RuntimeError, ValueError), warnings.catch_warnings(action="ignore"):
            return at_once(inputs, state, blank)
        by_step = zip(*(x.unbind(1) for x in inputs.values()), strict=True)
        each = [self.of_step(dict(zip(inputs, xs, strict=True)), state, blank) for xs in by_step]
        return {n: torch.stack([timed[n] for timed, _ in each], 1) for n in each[0][0]}, each[0][1]

    def _named(self, site: Site, result: Any, batch: int) -> Named:
        (leaves, form), kind = pytree.tree_flatten(result), self._sites[site]
        has_rows = kind == "shared" or all(getattr(t, "shape", ())[:1] == (batch,) for t in leaves)
        if not has_rows or not all(map(torch.is_tensor, leaves)):
            raise NotFusable(f"{site[0].__name__} does not fuse, and gives no row for each sample.")
        index = list(self._sites).index(site)
        names = [f"{site[0].__name__} {index} {part}" for part in range(len(leaves))]
        self.forms[site] = form, [(n, t.is_complex()) for n, t in zip(names, leaves, strict=True)]
        self.kinds |= dict.fromkeys(names, kind)
        return {name: as_real(t).clone() for name, t in zip(names, leaves, strict=True)}


class _Hoisted(Variant):
    """Its step is handed the results of some calls. While traced, it notes one more in `found`."""

    def __init__(
        self, inner: Circuit, sites: Mapping[Site, Kind], results: _Results, others: Named
    ):
        timed = [name for name, kind in results.kinds.items() if kind == "step"]
        rows = [name for name in others if results.kinds[name] == "sample"]
        super().__init__(inner, timed, others, rows)
        self._sites, self._forms = dict(sites), results.forms
        self.found: dict[Site, Kind] = {}

    def probe(
        self, state_shapes: Mapping[str, tuple[int, ...]], dtype: torch.dtype, batch: int
    ) -> tuple[Named, Named, Named]:
        inputs, state, weights = self.inner.probe(state_shapes, dtype, batch)
        results, blank = _Results(self.inner, self._sites), torch.empty(batch, 0, dtype=dtype)
        with torch.no_grad(), torch.random.fork_rng([]), swapped(weight_slots(self), weights):
            timed, others = results.of_step(inputs, state, blank)
        self.outside.update(others)
        return inputs | timed, state, weights | others

    def step(self, inputs: Named, state: Named, blank: Tensor) -> tuple[Named, Named]:
        handed = inputs | self.outside

        def handle(site: Site, args: Any, kwargs: Any) -> Any:
            if site in self._forms:
                form, names = self._forms[site]
                parts = [(handed[name].clone(), is_complex) for name, is_complex in names]
                return pytree.tree_unflatten(
                    [torch.view_as_complex(t) if c else t for t, c in parts], form
                )
            try:
                return site[0](*args, **kwargs)
            except NotFusable:
                if kind := self._kind_of(site[0], args, kwargs):
                    self.found[site] = kind
                raise

        with _EveryBranch(), _Interception(handle):
            return self.inner.step({name: inputs[name] for name in self.inner.inputs}, state, blank)

    def _kind_of(self, function: Any, args: Any, kwargs: Any) -> Kind | None:
        """None if the call cannot leave the loop."""
        recorder, name = dispatch_mode(), getattr(function, "__name__", "_")
        writes = name.endswith("_") or "out" in kwargs or kwargs.get("inplace")
        if kwargs.get("generator") is not None:  # each step draws afresh, whatever the call reads
            return None
        if writes or name in _READS_VALUES or not isinstance(recorder, Recorder):
            return None
        program = recorder.writer.program
        tensors = [t for t in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(t)]
        needed = program.needed_by([ids for t in tensors for ids in _ids_of(t, recorder)])

        def reads(values: Any) -> bool:
            return any(needed[value.span].any() for value in values)

        if reads([*program.state.values(), *(draw.value for draw in program.noise)]):
            return None
        if reads(program.inputs.values()):
            return "step"
        return "sample" if reads(program.weights[name] for name in self.per_sample) else "shared"


_READS_VALUES = ("item", "tolist", "numpy", "equal", "allclose", "nonzero", "unique")


def _ids_of(tensor: Tensor, recorder: Recorder) -> list[Any]:
    if tensor.layout != torch.strided or not recorder.is_traced(tensor):
        return []
    return [recorder.term(tensor).ids]


def _generator_state() -> bytes:
    with no_functorch():
        return torch.get_rng_state().numpy().tobytes()


class _EveryBranch:
    """All samples take every branch, so that a call has the same rows wherever it runs."""

    def __enter__(self) -> None:
        self._token = guard_opener.set(guard_opener.get() or nullcontext)

    def __exit__(self, *_: object) -> None:
        guard_opener.reset(self._token)
