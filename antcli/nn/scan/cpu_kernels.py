"""The whole operator as one numba kernel each way; `reference.py` defines what they compute.

Shapes use D directions, B sequences, L rows, E channels, K taps, R step-size rank and N states.
A chunk of rows goes through every stage while it is in the first-level cache. Direction 1 walks
the rows down from each sequence's own end, so nothing is flipped. Only rows below `lengths` are
read. Scratch arrays are (tiles, rows, LANES), where a tile is LANES channels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from antcli.nn.scan.exponentials import (
    LOG2_E,
    exp2_of_product,
    sigmoid,
    silu_slope,
    softplus,
)
from antcli.nn.scan.products import add_product
from antcli.nn.scan.simd import (
    LANES,
    add_to,
    has_avx512,
    inlined,
    lane_sum,
    load,
    scratch,
    splat,
    store,
)
from antcli.runtime.kernels import inner_kernel, kernel

Floats = NDArray[np.float32]
Weights = Any  # the arrays of `ScanWeights`, as a plain tuple

TAPS = 3
STATES = LANES // 2  # so that a row's B and C are one vector
# Rows between the states that training keeps; the backward pass recomputes those in between.
CHUNK = 16


@inlined
def _row(direction: int, length: int, position: int) -> int:
    return position if direction == 0 else length - 1 - position


@kernel
def _tiled_selection(selection: Floats) -> tuple[Floats, Floats]:
    """Tile `selection` (E, R + 2N) as (tiles, R + 2N, LANES), its B and C as (tiles, LANES, 2N)."""
    channels, columns = selection.shape
    transposed, pairs = scratch(channels // LANES, columns), scratch(channels // LANES, LANES)
    for c in range(channels):
        store(pairs, (c // LANES, c % LANES, 0), load(selection, (c, columns - LANES)))
        for column in range(columns):
            transposed[c // LANES, column, c % LANES] = selection[c, column]
    return transposed, pairs


@inner_kernel
def _select(
    x: Floats,
    weights: Weights,
    tiled: tuple[Floats, Floats],
    place: tuple[int, int, int, int],
    outputs: tuple[Floats, Floats, Floats, Floats, Floats],
    is_rough: bool,
) -> None:
    """Fill `outputs` with a chunk's convolution, its SiLU v, δ, B and C, and Δ before softplus."""
    conv_weight, conv_bias, _, selection_bias, step_weight, step_bias, _, _ = weights
    b, d, length, first = place
    convolved, v, low_rank, pairs, raw = outputs
    rank, count = step_weight.shape[1], min(CHUNK, length - first)
    for i in range(count):
        store(pairs, (i, 0), load(selection_bias, (d, rank)))
    for tile in range(len(v)):
        c = tile * LANES
        bias, own = load(conv_bias, (d, c)), load(conv_weight, (d, 2, c))
        last, second_last = load(conv_weight, (d, 1, c)), load(conv_weight, (d, 0, c))
        older = load(x, (b, _row(d, length, first - 2), c)) if first else splat(0.0)
        old = load(x, (b, _row(d, length, first - 1), c)) if first else splat(0.0)
        for i in range(count):
            new = load(x, (b, _row(d, length, first + i), c))
            store(convolved, (tile, i, 0), bias + own * new + last * old + second_last * older)
            older, old = old, new
        for i in range(count):
            total = load(convolved, (tile, i, 0))
            store(v, (tile, i, 0), total * sigmoid(total, is_rough))
        add_product(pairs, v[tile, :count], tiled[1][tile])
    for r in range(rank):
        for i in range(0, count, 2):  # A last odd row has an unused one after it.
            upper, lower = splat(0.0), splat(0.0)
            for tile in range(len(v)):
                weight = load(tiled[0], (tile, r, 0))
                upper += load(v, (tile, i, 0)) * weight
                lower += load(v, (tile, i + 1, 0)) * weight
            low_rank[i, r] = lane_sum(upper) + selection_bias[d, r]
            low_rank[i + 1, r] = lane_sum(lower) + selection_bias[d, r]
    for tile in range(len(v)):
        for i in range(0, count, 2):
            upper = lower = load(step_bias, (d, tile * LANES))
            for r in range(rank):
                weight = load(step_weight, (d, r, tile * LANES))
                upper += low_rank[i, r] * weight
                lower += low_rank[i + 1, r] * weight
            store(raw, (tile, i, 0), upper)
            store(raw, (tile, i + 1, 0), lower)


@inlined
def _selection_scratch(tiles: int, rank: int) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    low_rank, pairs = np.zeros((CHUNK, rank), np.float32), scratch(1, CHUNK)[0]
    return scratch(tiles, CHUNK), scratch(tiles, CHUNK), low_rank, pairs, scratch(tiles, CHUNK)


@inlined
def _scan_tile(
    selected: tuple[Floats, Floats, Floats, Floats, Floats],
    weights: Weights,
    place: tuple[int, int, int, int],
    state: Floats,
    decays: Floats,
    is_rough: bool,
) -> None:
    """Take `state` through one tile of a `selected` chunk, and replace v by the scan's output."""
    (_, v, _, pairs, steps), (d, own, tile, count) = selected, place
    rates, skip, c = weights[6], weights[7], tile * LANES
    for i in range(count):
        store(steps, (tile, i, 0), softplus(load(steps, (tile, i, 0)), is_rough))
    for i in range(count):
        # With few registers, two short loops keep more operations in flight than one long one.
        step2 = load(steps, (tile, i, 0)) * LOG2_E
        for n in range(0 if has_avx512() else STATES):
            store(decays, (0, n, 0), exp2_of_product(step2, load(rates, (d, own, n, c)), is_rough))
        value = load(v, (tile, i, 0))
        drive, y = load(steps, (tile, i, 0)) * value, load(skip, (d, c)) * value
        for n in range(STATES):
            if has_avx512():
                decay = exp2_of_product(step2, load(rates, (d, own, n, c)), is_rough)
            else:
                decay = load(decays, (0, n, 0))
            h = decay * load(state, (tile, n, 0)) + drive * pairs[i, n]
            store(state, (tile, n, 0), h)
            y += h * pairs[i, STATES + n]
        store(v, (tile, i, 0), y)


@kernel
def sampling_scan(
    x: Floats, lengths: NDArray[np.int64], weights: Weights, y: Floats, part: int, parts: int
) -> None:
    """Write each direction's scan of `x` (B, L, E) to `y` (D, B, L, E), with rough decays.

    Only one of several equal `parts` of the work is done. A part is a run of channel tiles,
    counted through the directions and the sequences.
    """
    _, _, selection, _, step_weight, _, rates, _ = weights
    sequences, tiles = len(x), x.shape[2] // LANES
    selected = _selection_scratch(tiles, step_weight.shape[1])
    v, state, decays = selected[1], scratch(tiles, STATES), scratch(1, STATES)
    total = len(rates) * sequences * tiles
    start, stop = total * part // parts, total * (part + 1) // parts
    for d in range(start // (sequences * tiles), -(-stop // (sequences * tiles))):
        tiled = _tiled_selection(selection[d])
        for b, length in enumerate(lengths):
            before = (d * sequences + b) * tiles
            low, high = max(0, start - before), min(tiles, stop - before)
            state.fill(0)
            for first in range(0, length if low < high else 0, CHUNK):
                _select(x, weights, tiled, (b, d, length, first), selected, True)
                count = min(CHUNK, length - first)
                for tile in range(low, high):
                    _scan_tile(selected, weights, (d, 0, tile, count), state, decays, True)
                    for i in range(count):
                        at = d, b, _row(d, length, first + i), tile * LANES
                        store(y, at, load(v, (tile, i, 0)))


@kernel
def forward(
    x: Floats,
    gate: Floats,
    lengths: NDArray[np.int64],
    weights: Weights,
    out: Floats,
    ungated: Floats,
    checkpoints: Floats,
    is_rough: bool,
) -> None:
    """Scan `x` (B, L, E), gate it by `gate` (B, L, E), and write the result to `out` (B, L, E).

    For the backward pass it fills `ungated` (B, L, E) and `checkpoints` (D, B, L / CHUNK, N, E).
    Inference passes `out` as `ungated`, and an empty `checkpoints`.
    """
    _, _, selection, _, step_weight, _, rates, _ = weights
    directions, tiles = len(rates), x.shape[2] // LANES
    selected = _selection_scratch(tiles, step_weight.shape[1])
    v, state, decays = selected[1], scratch(tiles, STATES), scratch(1, STATES)
    for d in range(directions):
        tiled = _tiled_selection(selection[d])
        for b, length in enumerate(lengths):
            own = b % rates.shape[1]
            state.fill(0)
            for first in range(0, length, CHUNK):
                _select(x, weights, tiled, (b, d, length, first), selected, is_rough)
                count = min(CHUNK, length - first)
                for tile in range(tiles):
                    c = tile * LANES
                    for n in range(STATES if checkpoints.size else 0):
                        store(checkpoints, (d, b, first // CHUNK, n, c), load(state, (tile, n, 0)))
                    _scan_tile(selected, weights, (d, own, tile, count), state, decays, is_rough)
                    for i in range(count):
                        t, y = _row(d, length, first + i), load(v, (tile, i, 0))
                        store(ungated, (b, t, c), y + load(ungated, (b, t, c)) if d else y)
                    for i in range(count if d == directions - 1 else 0):
                        t = _row(d, length, first + i)
                        z = load(gate, (b, t, c))
                        store(out, (b, t, c), load(ungated, (b, t, c)) * z * sigmoid(z, is_rough))
    for b, length in enumerate(lengths):
        out[b, length:].fill(0)


@kernel
def backward(
    x: Floats,
    gate: Floats,
    lengths: NDArray[np.int64],
    weights: Weights,
    ungated: Floats,
    checkpoints: Floats,
    grad_out: Floats,
    grad_x: Floats,
    grad_gate: Floats,
    grad_weights: Weights,
    is_rough: bool,
) -> None:
    """Fill each `grad_` output, which must arrive zeroed and shaped like its namesake."""
    conv_weight, _, selection, _, step_weight, _, rates, skip = weights
    grad_conv_weight, grad_conv_bias, grad_selection, grad_selection_bias = grad_weights[:4]
    grad_step_weight, grad_step_bias, grad_rates, grad_skip = grad_weights[4:]
    tiles, rank = x.shape[2] // LANES, step_weight.shape[1]
    columns = selection.shape[2]
    selected = _selection_scratch(tiles, rank)
    convolved, v, low_rank, pairs, raw = selected
    steps, drives, grad_y = scratch(tiles, CHUNK), scratch(tiles, CHUNK), scratch(tiles, CHUNK)
    grad_steps, grad_drives = scratch(tiles, CHUNK), scratch(tiles, CHUNK)
    grad_v = grad_drives  # the one is worked out from the other, in place
    grad_chosen = np.zeros((CHUNK, columns), np.float32)  # of each row's δ, B and C
    # For one state: its decay, its value before each row, and the gradients of its B and C by lane.
    history = scratch(4, CHUNK)
    carried = scratch(tiles, STATES)  # the gradient that reaches a state from later rows
    for d in range(len(rates)):
        tiled = _tiled_selection(selection[d])
        grad_tiled = scratch(tiles, columns)
        for b, length in enumerate(lengths):
            own = b % rates.shape[1]
            carried.fill(0)
            for chunk in range((length - 1) // CHUNK, -1, -1):
                first = chunk * CHUNK
                count = min(CHUNK, length - first)
                _select(x, weights, tiled, (b, d, length, first), selected, is_rough)
                for tile in range(tiles):
                    for i in range(count):
                        step = softplus(load(raw, (tile, i, 0)), is_rough)
                        store(steps, (tile, i, 0), step)
                        store(drives, (tile, i, 0), step * load(v, (tile, i, 0)))
                        store(grad_steps, (tile, i, 0), splat(0.0))
                        store(grad_drives, (tile, i, 0), splat(0.0))
                    for i in range(count):
                        at = b, _row(d, length, first + i), tile * LANES
                        z, upstream = load(gate, at), load(grad_out, at)
                        opening = sigmoid(z, is_rough)
                        store(grad_y, (tile, i, 0), upstream * z * opening)
                        if d == 0:
                            slope = silu_slope(z, opening)
                            store(grad_gate, at, upstream * load(ungated, at) * slope)

                for n in range(STATES):
                    for tile in range(tiles):
                        c = tile * LANES
                        rate = load(rates, (d, own, n, c))
                        rate2 = rate * LOG2_E
                        h = load(checkpoints, (d, b, chunk, n, c))
                        for i in range(count):
                            decay = exp2_of_product(load(steps, (tile, i, 0)), rate2, is_rough)
                            store(history, (0, i, 0), decay)
                            store(history, (1, i, 0), h)
                            h = decay * h + load(drives, (tile, i, 0)) * pairs[i, n]
                            add_to(history, (3, i, 0), load(grad_y, (tile, i, 0)) * h)
                        grad, grad_rate, decay = load(carried, (tile, n, 0)), splat(0.0), splat(1.0)
                        for i in range(count - 1, -1, -1):
                            grad = grad * decay + load(grad_y, (tile, i, 0)) * pairs[i, STATES + n]
                            decay = load(history, (0, i, 0))
                            add_to(history, (2, i, 0), grad * load(drives, (tile, i, 0)))
                            add_to(grad_drives, (tile, i, 0), grad * pairs[i, n])
                            grad_exponent = grad * (decay * load(history, (1, i, 0)))
                            add_to(grad_steps, (tile, i, 0), grad_exponent * rate)
                            grad_rate += grad_exponent * load(steps, (tile, i, 0))
                        store(carried, (tile, n, 0), grad * decay)
                        add_to(grad_rates, (d, own, n, c), grad_rate)
                    for side in range(2):
                        for i in range(count):
                            by_lane = load(history, (2 + side, i, 0))
                            grad_chosen[i, rank + side * STATES + n] = lane_sum(by_lane)
                            store(history, (2 + side, i, 0), splat(0.0))

                for tile in range(tiles):
                    c = tile * LANES
                    for i in range(count):
                        at = tile, i, 0
                        value, grad_drive = load(v, at), load(grad_drives, at)
                        grad_raw = load(grad_steps, at) + grad_drive * value
                        grad_raw = grad_raw * sigmoid(load(raw, at), is_rough)
                        store(grad_steps, at, grad_raw)
                        add_to(grad_step_bias, (d, c), grad_raw)
                        add_to(grad_skip, (d, c), load(grad_y, at) * value)
                        skipped = load(grad_y, at) * load(skip, (d, c))
                        store(grad_v, at, grad_drive * load(steps, at) + skipped)
                for i in range(count):
                    for r in range(rank):
                        total = splat(0.0)
                        for tile in range(tiles):
                            grad_raw, c = load(grad_steps, (tile, i, 0)), tile * LANES
                            total += grad_raw * load(step_weight, (d, r, c))
                            add_to(grad_step_weight, (d, r, c), grad_raw * low_rank[i, r])
                        grad_chosen[i, r] = lane_sum(total)
                        grad_selection_bias[d, r] += grad_chosen[i, r]
                    add_to(grad_selection_bias, (d, rank), load(grad_chosen, (i, rank)))

                for tile in range(tiles):
                    c = tile * LANES
                    add_product(grad_v[tile], grad_chosen[:count], tiled[0][tile])
                    add_product(grad_tiled[tile], grad_chosen[:count].T, v[tile])
                    for i in range(count):
                        total = load(convolved, (tile, i, 0))
                        slope = silu_slope(total, sigmoid(total, is_rough))
                        store(grad_v, (tile, i, 0), load(grad_v, (tile, i, 0)) * slope)
                        add_to(grad_conv_bias, (d, c), load(grad_v, (tile, i, 0)))
                    for lag in range(TAPS):
                        tap = d, TAPS - 1 - lag, c
                        weight, grad_weight = load(conv_weight, tap), splat(0.0)
                        for i in range(max(0, lag - first), count):
                            source = b, _row(d, length, first + i - lag), c
                            add_to(grad_x, source, load(grad_v, (tile, i, 0)) * weight)
                            grad_weight += load(grad_v, (tile, i, 0)) * load(x, source)
                        add_to(grad_conv_weight, tap, grad_weight)
        for c in range(x.shape[2]):
            for column in range(columns):
                grad_selection[d, c, column] = grad_tiled[c // LANES, column, c % LANES]
