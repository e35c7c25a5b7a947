"""Recurrent cells from the literature that rspn does not ship, as a user would write them.

Each is written once, over a namespace `lib` of PyTorch's or JAX's functions, so that both sides
time the same mathematics. `project` reads the input alone, so JAX may take it out of its loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

HEAD, MODES = 16, 8
Shapes = dict[str, tuple[int, ...]]


class Cell(NamedTuple):
    """Sizes are functions of the width. `advance(lib, w, projected, state)` is one step."""

    projection: Callable[[int], int]
    weights: Callable[[int], Shapes]
    state: Callable[[int], list[tuple[int, ...]]]
    advance: Callable[..., tuple[Any, Any]]


def slstm(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """An LSTM with exponential gates, a normaliser n and a stabiliser m."""
    h, c, n, m = state
    write, forget, candidate, show = lib.split(projected + h @ w["recurrent"].T, 4)
    kept = lib.log_sigmoid(forget) + m
    m = lib.maximum(kept, write)
    write, forget = lib.exp(write - m), lib.exp(kept - m)
    c, n = forget * c + write * lib.tanh(candidate), forget * n + write
    h = lib.sigmoid(show) * c / n
    return h, (h, c, n, m)


def normalised_gru(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """A GRU with layer normalisation on both products."""
    (h,) = state
    x_reset, x_keep, x_new = lib.split(lib.layer_norm(projected, w["x_gain"], w["x_shift"]), 3)
    recurrent = lib.layer_norm(h @ w["recurrent"].T + w["bias"], w["h_gain"], w["h_shift"])
    h_reset, h_keep, h_new = lib.split(recurrent, 3)
    new = lib.tanh(x_new + lib.sigmoid(x_reset + h_reset) * h_new)
    h = new + lib.sigmoid(x_keep + h_keep) * (h - new)
    return h, (h,)


def fast_weights(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """Linear attention by the delta rule, with a matrix of state for each head."""
    (memory,) = state
    query, key, value, rate = (part.reshape(memory.shape[:3]) for part in lib.split(projected, 4))
    query, key = lib.softmax(query, -1), lib.softmax(key, -1)
    error = lib.sigmoid(rate) * (value - lib.read(memory, key))
    memory = memory + error[..., :, None] * key[..., None, :]
    return lib.read(memory, query).reshape(len(memory), -1), (memory,)


def spiking(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """Leaky integrate-and-fire units, trained through a surrogate gradient."""
    spikes, current, voltage = state
    current = 0.8 * current + projected + spikes @ w["recurrent"].T
    voltage = 0.9 * voltage * (1 - spikes) + 0.1 * current
    spikes = lib.spike(voltage - 0.5)
    return spikes, (spikes, current, voltage)


def liquid(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """A continuous-time cell with learned time constants, in three semi-implicit Euler steps."""
    (h,) = state
    leak = lib.softplus(w["leak"])
    for _ in range(3):
        drive = lib.sigmoid(projected + h @ w["recurrent"].T) / 3
        h = (h + drive * w["reversal"]) / (1 + leak / 3 + drive)
    return h, (h,)


def selective(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """A state-space step whose step size, write and read all depend on the input."""
    (modes,) = state
    u, gate, size = lib.split(projected[:, : -2 * MODES], 3)
    write, read = lib.split(projected[:, -2 * MODES :], 2)
    size = lib.softplus(size)
    decay = lib.exp(-size[..., None] * lib.exp(w["rates"]))
    modes = decay * modes + (size * u)[..., None] * write[:, None]
    return (lib.read(modes, read) + w["skip"] * u) * lib.silu(gate), (modes,)


def gru(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    (h,) = state
    x_reset, x_keep, x_new = lib.split(projected, 3)
    h_reset, h_keep, h_new = lib.split(h @ w["recurrent"].T + w["bias"], 3)
    new = lib.tanh(x_new + lib.sigmoid(x_reset + h_reset) * h_new)
    h = new + lib.sigmoid(x_keep + h_keep) * (h - new)
    return h, (h,)


def lem(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    """Long expressive memory: two coupled states, each with a learned time step."""
    y, z = state
    x_slow, x_fast, x_z, x_y = lib.split(projected, 4)
    y_slow, y_fast, y_z = lib.split(y @ w["recurrent"].T, 3)
    z = z + lib.sigmoid(x_fast + y_fast) * (lib.tanh(x_z + y_z) - z)
    y = y + lib.sigmoid(x_slow + y_slow) * (lib.tanh(x_y + z @ w["coupling"].T) - y)
    return y, (y, z)


CELLS = {
    "sLSTM": Cell(
        lambda n: 4 * n, lambda n: {"recurrent": (4 * n, n)}, lambda n: [(n,)] * 4, slstm
    ),
    "Layer-normalised GRU": Cell(
        lambda n: 3 * n,
        lambda n: (
            {"recurrent": (3 * n, n)}
            | dict.fromkeys(["bias", "x_gain", "x_shift", "h_gain", "h_shift"], (3 * n,))
        ),
        lambda n: [(n,)],
        normalised_gru,
    ),
    "Fast weights": Cell(
        lambda n: 4 * n, lambda n: {}, lambda n: [(n // HEAD, HEAD, HEAD)], fast_weights
    ),
    "Spiking LIF": Cell(
        lambda n: n, lambda n: {"recurrent": (n, n)}, lambda n: [(n,)] * 3, spiking
    ),
    "Liquid time constants": Cell(
        lambda n: n,
        lambda n: {"recurrent": (n, n), "leak": (n,), "reversal": (n,)},
        lambda n: [(n,)],
        liquid,
    ),
    "Selective state space": Cell(
        lambda n: 3 * n + 2 * MODES,
        lambda n: {"rates": (n, MODES), "skip": (n,)},
        lambda n: [(n, MODES)],
        selective,
    ),
}
MORE_CELLS = {
    "GRU": Cell(
        lambda n: 3 * n,
        lambda n: {"recurrent": (3 * n, n), "bias": (3 * n,)},
        lambda n: [(n,)],
        gru,
    ),
    "LEM": Cell(
        lambda n: 4 * n,
        lambda n: {"recurrent": (3 * n, n), "coupling": (n, n)},
        lambda n: [(n,)] * 2,
        lem,
    ),
}
"""For `shapes`."""
