"""numba kernels for the two stages of the selective scan; `reference.py` defines what they compute.

Shapes use D directions, B sequences, L rows, E channels, K taps, R step-size rank and N states.
Direction 1 walks the rows down from each sequence's own end, so nothing is flipped. Kernels read
only rows below `lengths`. Gradients must arrive zeroed.
"""

import numpy as np
from numpy.typing import NDArray

from antcli.nn.scan.simd import (
    LANES,
    LOG2_E,
    add_to,
    exp2,
    inlined,
    kernel,
    lane_sum,
    load,
    sigmoid,
    silu_slope,
    softplus,
    splat,
    store,
)

Floats = NDArray[np.float32]
Lengths = NDArray[np.int64]

# Rows between the states that training keeps; the backward pass recomputes those in between.
CHUNK = 16


@inlined
def _row(direction: int, length: int, position: int) -> int:
    return position if direction == 0 else length - 1 - position


@inlined
def _scratch(planes: int, rows: int) -> Floats:
    """Zeros (planes, rows, LANES), aligned so that no vector straddles a cache line."""
    size = planes * rows * LANES
    memory = np.zeros(size + 16, np.float32)
    start = (-np.int64(memory.ctypes.data) % 64) // 4
    return memory[start : start + size].reshape(planes, rows, LANES)


@kernel
def convolve_forward(
    x: Floats, lengths: Lengths, weight: Floats, bias: Floats, out: Floats
) -> None:
    """x (B, L, E), weight (D, K, E), bias (D, E) -> out (D, B, L, E)."""
    directions, taps, channels = weight.shape
    for b in range(len(lengths)):
        length = lengths[b]
        for d in range(directions):
            for position in range(length):
                t = _row(d, length, position)
                for c in range(0, channels, LANES):
                    total = load(bias, (d, c))
                    for lag in range(min(taps, position + 1)):
                        source = _row(d, length, position - lag)
                        total += load(weight, (d, taps - 1 - lag, c)) * load(x, (b, source, c))
                    store(out, (d, b, t, c), total * sigmoid(total))
            for t in range(length, x.shape[1]):
                for c in range(0, channels, LANES):
                    store(out, (d, b, t, c), splat(0.0))


@kernel
def convolve_backward(
    x: Floats,
    lengths: Lengths,
    weight: Floats,
    bias: Floats,
    grad_out: Floats,
    grad_x: Floats,
    grad_weight: Floats,
    grad_bias: Floats,
) -> None:
    """Each `grad_` has the shape of its namesake in `convolve_forward`."""
    directions, taps, channels = weight.shape
    for b in range(len(lengths)):
        length = lengths[b]
        for d in range(directions):
            for position in range(length):
                t = _row(d, length, position)
                for c in range(0, channels, LANES):
                    total = load(bias, (d, c))
                    for lag in range(min(taps, position + 1)):
                        source = _row(d, length, position - lag)
                        total += load(weight, (d, taps - 1 - lag, c)) * load(x, (b, source, c))
                    grad = load(grad_out, (d, b, t, c)) * silu_slope(total, sigmoid(total))
                    add_to(grad_bias, (d, c), grad)
                    for lag in range(min(taps, position + 1)):
                        source, tap = _row(d, length, position - lag), taps - 1 - lag
                        add_to(grad_x, (b, source, c), grad * load(weight, (d, tap, c)))
                        add_to(grad_weight, (d, tap, c), grad * load(x, (b, source, c)))


@kernel
def scan_forward(
    v: Floats,
    selection: Floats,
    gate: Floats,
    lengths: Lengths,
    step_weight: Floats,
    step_bias: Floats,
    rates: Floats,
    skip: Floats,
    out: Floats,
    ungated: Floats,
    checkpoints: Floats,
) -> None:
    """v (D, B, L, E), selection (D, B, L, R + 2N), gate (B, L, E) -> out (B, L, E).

    For the backward pass it fills `ungated` (B, L, E) and `checkpoints` (D, B, L / CHUNK, N, E).
    Inference passes `out` as `ungated`, and an empty `checkpoints`.
    """
    directions, states, channels = rates.shape
    rank = step_weight.shape[1]
    tiles = channels // LANES
    steps = _scratch(1, CHUNK)
    state = _scratch(tiles, states)
    for b in range(len(lengths)):
        length = lengths[b]
        for d in range(directions):
            for tile in range(tiles):
                for n in range(states):
                    store(state, (tile, n, 0), splat(0.0))
            for first in range(0, length, CHUNK):
                count = min(CHUNK, length - first)
                for tile in range(tiles):
                    c = tile * LANES
                    if checkpoints.size:
                        for n in range(states):
                            kept = load(state, (tile, n, 0))
                            store(checkpoints, (d, b, first // CHUNK, n, c), kept)
                    for i in range(count):
                        t = _row(d, length, first + i)
                        raw = load(step_bias, (d, c))
                        for r in range(rank):
                            raw += selection[d, b, t, r] * load(step_weight, (d, r, c))
                        store(steps, (0, i, 0), softplus(raw))
                    for i in range(count):
                        t = _row(d, length, first + i)
                        value, step = load(v, (d, b, t, c)), load(steps, (0, i, 0))
                        drive, step2 = step * value, step * LOG2_E
                        y = load(skip, (d, c)) * value
                        for n in range(states):
                            decay = exp2(step2 * load(rates, (d, n, c)))
                            inflow = drive * selection[d, b, t, np.uint64(rank + n)]
                            h = decay * load(state, (tile, n, 0)) + inflow
                            store(state, (tile, n, 0), h)
                            y += h * selection[d, b, t, np.uint64(rank + states + n)]
                        if d > 0:
                            y += load(ungated, (b, t, c))
                        store(ungated, (b, t, c), y)
        for t in range(length):
            for c in range(0, channels, LANES):
                z = load(gate, (b, t, c))
                store(out, (b, t, c), load(ungated, (b, t, c)) * z * sigmoid(z))
        for t in range(length, out.shape[1]):
            for c in range(0, channels, LANES):
                store(out, (b, t, c), splat(0.0))


@kernel
def scan_backward(
    v: Floats,
    selection: Floats,
    gate: Floats,
    lengths: Lengths,
    step_weight: Floats,
    step_bias: Floats,
    rates: Floats,
    skip: Floats,
    ungated: Floats,
    checkpoints: Floats,
    grad_out: Floats,
    grad_v: Floats,
    grad_selection: Floats,
    grad_gate: Floats,
    grad_step_weight: Floats,
    grad_step_bias: Floats,
    grad_rates: Floats,
    grad_skip: Floats,
) -> None:
    """Each `grad_` has the shape of its namesake in `scan_forward`."""
    directions, states, channels = rates.shape
    rank = step_weight.shape[1]
    tiles = channels // LANES
    steps = _scratch(2, CHUNK)  # the step sizes, then their slopes
    decays = _scratch(CHUNK, states)
    history = _scratch(CHUNK + 1, states)
    carried = _scratch(tiles, states)  # the gradient that reaches a state from later rows
    per_lane = _scratch(CHUNK, rank + 2 * states)  # grad_selection, not yet summed over lanes
    for b in range(len(lengths)):
        length = lengths[b]
        for d in range(directions):
            for tile in range(tiles):
                for n in range(states):
                    store(carried, (tile, n, 0), splat(0.0))
            for chunk in range((length - 1) // CHUNK, -1, -1):
                first = chunk * CHUNK
                count = min(CHUNK, length - first)
                for tile in range(tiles):
                    c = tile * LANES
                    for n in range(states):
                        store(history, (0, n, 0), load(checkpoints, (d, b, chunk, n, c)))
                    for i in range(count):
                        t = _row(d, length, first + i)
                        raw = load(step_bias, (d, c))
                        for r in range(rank):
                            raw += selection[d, b, t, r] * load(step_weight, (d, r, c))
                        store(steps, (0, i, 0), softplus(raw))
                        store(steps, (1, i, 0), sigmoid(raw))
                    for i in range(count):
                        t = _row(d, length, first + i)
                        step = load(steps, (0, i, 0))
                        drive, step2 = step * load(v, (d, b, t, c)), step * LOG2_E
                        for n in range(states):
                            decay = exp2(step2 * load(rates, (d, n, c)))
                            inflow = drive * selection[d, b, t, np.uint64(rank + n)]
                            store(decays, (i, n, 0), decay)
                            store(history, (i + 1, n, 0), decay * load(history, (i, n, 0)) + inflow)
                    for i in range(count - 1, -1, -1):
                        t = _row(d, length, first + i)
                        value, step = load(v, (d, b, t, c)), load(steps, (0, i, 0))
                        z, upstream = load(gate, (b, t, c)), load(grad_out, (b, t, c))
                        opening = sigmoid(z)
                        grad_y, drive = upstream * z * opening, step * value
                        if d == 0:
                            grad_z = upstream * load(ungated, (b, t, c)) * silu_slope(z, opening)
                            store(grad_gate, (b, t, c), grad_z)
                        grad_drive, grad_step = splat(0.0), splat(0.0)
                        for n in range(states):
                            entry, exit_ = np.uint64(rank + n), np.uint64(rank + states + n)
                            grad = load(carried, (tile, n, 0)) + grad_y * selection[d, b, t, exit_]
                            add_to(per_lane, (i, exit_, 0), grad_y * load(history, (i + 1, n, 0)))
                            add_to(per_lane, (i, entry, 0), grad * drive)
                            grad_drive += grad * selection[d, b, t, entry]
                            grad = grad * load(decays, (i, n, 0))
                            store(carried, (tile, n, 0), grad)
                            grad_exponent = grad * load(history, (i, n, 0))
                            grad_step += grad_exponent * load(rates, (d, n, c))
                            add_to(grad_rates, (d, n, c), grad_exponent * step)
                        store(grad_v, (d, b, t, c), grad_drive * step + grad_y * load(skip, (d, c)))
                        add_to(grad_skip, (d, c), grad_y * value)
                        grad_raw = (grad_step + grad_drive * value) * load(steps, (1, i, 0))
                        add_to(grad_step_bias, (d, c), grad_raw)
                        for r in range(rank):
                            add_to(grad_step_weight, (d, r, c), grad_raw * selection[d, b, t, r])
                            add_to(per_lane, (i, r, 0), grad_raw * load(step_weight, (d, r, c)))
                for i in range(count):
                    t = _row(d, length, first + i)
                    for j in range(rank + 2 * states):
                        grad_selection[d, b, t, j] = lane_sum(load(per_lane, (i, j, 0)))
                        store(per_lane, (i, j, 0), splat(0.0))
