"""Retrospective BPTT: a network that runs now and hears later how it did."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from rspn.engine.backward import leaves_of, pull_back
from rspn.engine.circuit import Named, join
from rspn.engine.frozen import FrozenWeights
from rspn.engine.weights import weight_slots
from rspn.errors import InputError, NoGradient
from rspn.graph import positive
from rspn.network import Network, arguments
from rspn.runs.seeding import RandomState
from rspn.training.history import Results, Stretch, cut, detached

if TYPE_CHECKING:
    from rspn.engine.stepper import Stepper

LONGEST_STRETCH = 1024


class Live:
    """Runs a network on a stream, and learns from feedback that comes late.

    Steps are numbered from 0. Each is differentiated with the weights that it ran with, so the
    weights may change at any time.

    Args:
        net: What `Graph.build` gives.
        batch: How many streams run side by side.
        history: It remembers at least this many of the latest steps.
        checkpoint_every: Keep a state only this often. The steps between run again during a sweep.
    """

    def __init__(
        self, net: Network, batch: int = 1, history: int = 256, checkpoint_every: int | None = None
    ) -> None:
        self.net, self.batch = net, positive("batch", batch)
        self.history = positive("history", history)
        self.checkpoint_every = checkpoint_every and positive("checkpoint_every", checkpoint_every)
        self._longest = self._room = min(history, checkpoint_every or LONGEST_STRETCH)
        self.reset()

    def reset(self, state: Named | None = None) -> None:
        """Start again at step 0. Waiting feedback is dropped.

        Args:
            state: The state to start from. None takes a fresh one.
        """
        self.time = 0
        """The number of the next step."""
        self._state: Named = state or {}
        self._past: deque[Stretch] = deque()
        self._waiting: dict[Tensor, Tensor] = {}
        self._weights: FrozenWeights | None = None
        self._stepper: Stepper | None = None

    @property
    def oldest(self) -> int:
        """The first step that feedback may still name."""
        return max(0, self.time - self.history)

    @property
    def state(self) -> Named:
        """The state after the latest step, by name."""
        self._close()
        return dict(self._state)

    def step(self, **inputs: Any) -> Named:
        """Take one step.

        Args:
            **inputs: Each input by name, [batch, ...].

        Returns:
            The outputs by name, each [batch, ...].
        """
        stepper = self._stepper
        if stepper is None or not self._may_go_on(stepper):
            stepper = self._open()
        outputs = stepper and stepper.step(inputs)
        if outputs:
            self.time += 1
            return outputs
        rows = {
            n: np.asarray(v, dtype=object) if _is_text(v) else torch.as_tensor(v)
            for n, v in inputs.items()
        }
        for name, signal in self.net.wiring.inputs.items():
            if name in rows and rows[name].shape != (self.batch, *signal.shape):
                expected, got = [self.batch, *signal.shape], list(rows[name].shape)
                raise InputError(f"One step of {name!r} should be {expected}, got {got}.")
        outputs = self.run(**{name: value[:, None] for name, value in rows.items()})
        return {name: value[:, 0] for name, value in outputs.items()}

    @torch.inference_mode(False)
    def run(self, lengths: Any = None, **inputs: Any) -> Named:
        """Take several steps.

        Args:
            lengths: [batch] real steps, if some streams are padded.
            **inputs: Each input by name, [batch, time, ...].

        Returns:
            The outputs by name, each [batch, time, ...].
        """
        self._close()
        net = self.net
        inputs = arguments.checked_inputs(net.wiring, (), inputs, net.dtype, net.device)
        batch, steps = next(iter(inputs.values())).shape[:2]
        if batch != self.batch:
            raise InputError(f"This Live runs a batch of {self.batch}, got {batch}.")
        size, pieces = self.checkpoint_every or steps, []
        if lengths is not None and size < steps:
            lengths = arguments.checked_lengths(lengths, batch, steps, net.device)
            inputs = {name: arguments.repeat_last(value, lengths) for name, value in inputs.items()}
        for start in range(0, steps, size):
            # The caller may fill the same tensor again before the sweep reads it.
            piece = {
                name: _copied(value[:, start : start + size]) for name, value in inputs.items()
            }
            left = lengths if lengths is None or size >= steps else (lengths - start).clamp(0, size)
            pieces.append(self._run_piece(piece, left))
        return {name: _copied(join([piece[name] for piece in pieces], 1)) for name in pieces[0]}

    @torch.inference_mode(False)
    def feedback(self, steps: int | range, loss: Callable[[Named], Tensor]) -> float:
        """Score the outputs of past steps. The next `sweep` applies it.

        Args:
            steps: One step's number, or a range of them.
            loss: From the outputs by name to one number. Each is [batch, ...] for one step, and
                [batch, time, ...] for a range.

        Returns:
            The loss.
        """
        span = steps if isinstance(steps, range) else range(steps, steps + 1)
        if span.step != 1 or not self.oldest <= span.start < span.stop <= self.time:
            raise InputError(
                f"Feedback names {steps}, but the history holds range({self.oldest}, {self.time})."
            )
        self._past[-1].stop = self.time  # it may still be growing
        held = [s for s in self._past if s.first < span.stop and span.start < s.stop]
        outputs = {
            name: cut(join([stretch.rows(name, span) for stretch in held], 1))
            for name in self.net.wiring.outputs
        }
        with torch.enable_grad():
            value = loss(outputs if span is steps else {n: v[:, 0] for n, v in outputs.items()})
            if not isinstance(value, Tensor) or value.numel() != 1:
                raise InputError("The loss should be a tensor that holds one number.")
            if not value.requires_grad:
                raise NoGradient("No gradient leads from the loss to an output.")
            leaves = leaves_of(value)
            gradients = pull_back([(value, torch.ones_like(value))], leaves)
        names = {id(output): name for name, output in outputs.items()}
        for leaf, gradient in zip(leaves, gradients, strict=True):
            if gradient is not None and id(leaf) in names:
                for stretch in held:
                    stretch.add_feedback(names[id(leaf)], span.start, gradient)
            elif gradient is not None:  # a weight in the loss itself
                self._waiting[leaf] = self._waiting.get(leaf, 0) + gradient
        return value.item()

    def sweep(self) -> None:
        """Go back through the history once, and add all waiting feedback's gradient to `.grad`."""
        self._close()
        later: dict[str, Tensor] = {}
        for stretch in reversed(self._past):
            later = stretch.sweep(later)
        pull_back(self._waiting.items())
        self._waiting = {}
        self._forget()

    def _frozen_weights(self) -> FrozenWeights:
        if self._weights is None or not self._weights.are_current():
            self._weights = FrozenWeights(weight_slots(self.net.circuit))
        return self._weights

    @torch.enable_grad()
    def _run_piece(self, inputs: Named, lengths: Any) -> Named:
        weights, stretch = self._frozen_weights(), self._new_stretch()
        replay = self._replayer(stretch, inputs, lengths)
        with weights.in_use(), torch.set_grad_enabled(replay is None):
            results = self.net(**inputs, lengths=lengths, state=stretch.state)
        self._past.append(stretch)
        self._finish(results, replay)
        return stretch.outputs

    def _new_stretch(self) -> Stretch:
        return Stretch(self.time, {name: cut(part) for name, part in self._state.items()}, {})

    def _replayer(
        self, stretch: Stretch, inputs: Named, lengths: Any
    ) -> Callable[[], Results] | None:
        if not self.checkpoint_every or self._weights is None:
            return None
        net, state, weights, random = self.net, stretch.state, self._weights, RandomState()

        def replay() -> Results:
            with random.revisited(), torch.enable_grad(), weights.in_use(keep_changes=False):
                return net(**inputs, lengths=lengths, state=state)

        return replay

    def _finish(self, results: Results, replay: Callable[[], Results] | None) -> None:
        self._past[-1].finish(results, replay)
        self._state = {name: detached(part) for name, part in results[1].items()}
        self.time = self._past[-1].stop
        self._forget()

    def _forget(self) -> None:
        while self._past and self._past[0].stop <= self.oldest and not self._past[0].waiting:
            self._past.popleft()

    def _may_go_on(self, stepper: "Stepper") -> bool:
        return (
            stepper.steps < stepper.capacity
            and self._weights.are_current()  # type: ignore[union-attr]
            and not stepper.is_stale()
        )

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _open(self) -> "Stepper | None":
        self._close()
        stretch = self._new_stretch()
        with self._frozen_weights().in_use():
            self._stepper = self.net.stepper(self.batch, self._room, stretch.state)
        if self._stepper:
            stretch.outputs = self._stepper.outputs
            self._past.append(stretch)
        return self._stepper

    def _close(self) -> None:
        stepper, self._stepper = self._stepper, None
        if stepper is None:
            return
        if not stepper.steps:
            self._past.pop()
            return
        # A stretch that an update cut short would otherwise hold a long, empty tape.
        self._room = min(2 * stepper.steps, self._longest)
        with torch.inference_mode(False), torch.enable_grad():
            self._finish(stepper.close(), self._replayer(self._past[-1], stepper.inputs(), None))


def _is_text(value: Any) -> bool:
    return not isinstance(value, Tensor) and np.asarray(value).dtype.kind in "OU"


def _copied(value: Any) -> Any:
    return value.clone() if isinstance(value, Tensor) else value.copy()
