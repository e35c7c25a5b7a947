"""Making sure that a Program of one sample stands for the step on any batch."""

from collections.abc import Collection, Mapping

import numpy as np
import torch

from rspn.engine.circuit import Circuit, Named
from rspn.engine.evaluate import evaluate
from rspn.engine.noise import KEY_SIZE, uniforms
from rspn.engine.program import Program
from rspn.engine.same_draws import SameDraws
from rspn.engine.substitutes import Substituting
from rspn.engine.watch.call_log import CallLog
from rspn.engine.weights import as_real, swapped, weight_slots
from rspn.errors import MixesSamples, NotFusable


def check_samples_apart(pair: Program, per_sample: Collection[str] = ()) -> None:
    """In a trace of two samples, nothing of the first may depend on the second."""
    results = [*pair.outputs.items(), *pair.next_state.items()]
    sources = [*pair.inputs.values(), *pair.state.values()]
    sources += [pair.weights[name] for name in per_sample]
    if gradient := pair.gradient:
        results += [*gradient.inputs.items(), *gradient.state.items()]
        results += [(name, view) for name, view in gradient.weights.items() if name in per_sample]
        sources += [*gradient.output_seeds.values(), *gradient.state_seeds.values()]
    reached = pair.reached_from([source.view[1] for source in sources])
    for name, view in results:
        if reached[view[0]].any():
            raise MixesSamples(f"{name!r} depends on other samples. A step may not mix samples.")


def check_against_eager(
    program: Program,
    circuit: Circuit,
    inputs: Named,
    state: Named,
    weights: Named,
    blank: torch.Tensor,
) -> None:
    """The Program, a sample at a time, must give what the step gives for a batch."""
    key = blank.new_zeros(KEY_SIZE)
    draws = SameDraws(program.noise, key, len(blank))
    with torch.no_grad(), swapped(weight_slots(circuit), weights), draws:
        expected = circuit.step(inputs, state, blank)
    for sample in range(len(blank)):
        sources = {
            value: as_real(weights[n].detach()).numpy() for n, value in program.weights.items()
        }
        sources |= {program.weights[n]: weights[n][sample].numpy() for n in circuit.per_sample}
        for values, tensors in ((program.inputs, inputs), (program.state, state)):
            sources |= {value: tensors[name][sample].numpy() for name, value in values.items()}
        for value, first, axis in program.noise:
            own = 0 if axis is None else sample
            sources[value] = uniforms(key, own, 0, first + np.arange(value.size))
        numbers = evaluate(program, sources)
        if any(numbers[view] for view in program.checks.values()):
            continue  # the Program does not claim to stand for this sample
        for views, tensors in zip((program.outputs, program.next_state), expected, strict=True):
            for name, view in views.items():
                wanted = tensors[name][sample].detach().double().numpy()
                known = np.isfinite(wanted)  # float32 overflows where the check's float64 does not
                scale = np.abs(wanted[known]).max(initial=1)
                if not (np.abs(numbers[view][known] - wanted[known]) <= 1e-3 * scale).all():
                    raise MixesSamples(
                        f"{name!r} differs between one sample alone and in a batch. "
                        "A step may not mix samples, or depend on anything but its arguments."
                    )
        # The seeds were zero here, as they are for a tile's spare lanes and for padding.
        for name, view in program.gradient.views() if program.gradient else ():
            if (np.abs(numbers[view]) > 0).any():
                raise NotFusable(f"A custom gradient adds a term of its own to that of {name!r}.")


def check_same_calls(
    circuit: Circuit, probes: Mapping[int, tuple[Named, Named, Named]], dtype: torch.dtype
) -> None:
    """At the two batch sizes of `probes`, the step must make the same calls of PyTorch."""
    logs = []
    for batch, (inputs, state, weights) in probes.items():
        blank = torch.empty(batch, 0, dtype=dtype)
        with (
            swapped(weight_slots(circuit), weights),
            CallLog(inputs | state | weights | {"": blank}) as log,
            Substituting(),
        ):
            log.note(circuit.step(inputs, state, blank))
        logs.append(log)
    small, large = probes
    if not logs[0].matches(logs[1], (small, large)):
        raise MixesSamples(
            f"A step computes something else for a batch of {large} than of {small}."
        )
