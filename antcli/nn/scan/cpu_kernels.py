"""The operator's forward pass as numba kernels; `reference.py` defines what they compute.

Shapes use D directions, B sequences, L rows, E channels, K taps, R step-size rank and N states.
A chunk of rows goes through every stage while it is in the first-level cache. Direction 1 walks
the rows down from each sequence's own end, so nothing is flipped. Only rows below `lengths` are
read. Scratch arrays are (tiles, rows, LANES), where a tile is LANES channels.
With `is_rough`, decays and activations have an error of about 1e-4.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from antcli.nn.scan.exponentials import (
    LOG2_E,
    exp2_of_product,
    sigmoid,
    softplus,
)
from antcli.nn.scan.products import add_product
from antcli.nn.scan.simd import (
    LANES,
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
def row_at(direction: int, length: int, position: int) -> int:
    return position if direction == 0 else length - 1 - position


@kernel
def tiled_selection(selection: Floats) -> tuple[Floats, Floats]:
    """Tile `selection` (E, R + 2N) as (tiles, R + 2N, LANES), its B and C as (tiles, LANES, 2N)."""
    channels, columns = selection.shape
    transposed, pairs = scratch(channels // LANES, columns), scratch(channels // LANES, LANES)
    for c in range(channels):
        store(pairs, (c // LANES, c % LANES, 0), load(selection, (c, columns - LANES)))
        for column in range(columns):
            transposed[c // LANES, column, c % LANES] = selection[c, column]
    return transposed, pairs


@inner_kernel
def select_chunk(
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
        older = load(x, (b, row_at(d, length, first - 2), c)) if first else splat(0.0)
        old = load(x, (b, row_at(d, length, first - 1), c)) if first else splat(0.0)
        for i in range(count):
            new = load(x, (b, row_at(d, length, first + i), c))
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
def selection_scratch(tiles: int, rank: int) -> tuple[Floats, Floats, Floats, Floats, Floats]:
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
    selected = selection_scratch(tiles, step_weight.shape[1])
    v, state, decays = selected[1], scratch(tiles, STATES), scratch(1, STATES)
    total = len(rates) * sequences * tiles
    start, stop = total * part // parts, total * (part + 1) // parts
    for d in range(start // (sequences * tiles), -(-stop // (sequences * tiles))):
        tiled = tiled_selection(selection[d])
        for b, length in enumerate(lengths):
            before = (d * sequences + b) * tiles
            low, high = max(0, start - before), min(tiles, stop - before)
            state.fill(0)
            for first in range(0, length if low < high else 0, CHUNK):
                select_chunk(x, weights, tiled, (b, d, length, first), selected, True)
                count = min(CHUNK, length - first)
                for tile in range(low, high):
                    _scan_tile(selected, weights, (d, 0, tile, count), state, decays, True)
                    for i in range(count):
                        at = d, b, row_at(d, length, first + i), tile * LANES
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
    selected = selection_scratch(tiles, step_weight.shape[1])
    v, state, decays = selected[1], scratch(tiles, STATES), scratch(1, STATES)
    for d in range(directions):
        tiled = tiled_selection(selection[d])
        for b, length in enumerate(lengths):
            own = b % rates.shape[1]
            state.fill(0)
            for first in range(0, length, CHUNK):
                select_chunk(x, weights, tiled, (b, d, length, first), selected, is_rough)
                count = min(CHUNK, length - first)
                for tile in range(tiles):
                    c = tile * LANES
                    for n in range(STATES if checkpoints.size else 0):
                        store(checkpoints, (d, b, first // CHUNK, n, c), load(state, (tile, n, 0)))
                    _scan_tile(selected, weights, (d, own, tile, count), state, decays, is_rough)
                    for i in range(count):
                        t, y = row_at(d, length, first + i), load(v, (tile, i, 0))
                        store(ungated, (b, t, c), y + load(ungated, (b, t, c)) if d else y)
                    for i in range(count if d == directions - 1 else 0):
                        t = row_at(d, length, first + i)
                        z = load(gate, (b, t, c))
                        store(out, (b, t, c), load(ungated, (b, t, c)) * z * sigmoid(z, is_rough))
    for b, length in enumerate(lengths):
        out[b, length:].fill(0)
