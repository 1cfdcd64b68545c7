"""The gradients of `cpu_kernels.forward` as one numba kernel, which recomputes each chunk."""

import numpy as np
from numpy.typing import NDArray

from antcli.nn.scan.cpu_kernels import (
    CHUNK,
    STATES,
    TAPS,
    Floats,
    Weights,
    row_at,
    select_chunk,
    selection_scratch,
    tiled_selection,
)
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
    lane_sum,
    load,
    scratch,
    splat,
    store,
)
from antcli.runtime.kernels import kernel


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
    selected = selection_scratch(tiles, rank)
    convolved, v, low_rank, pairs, raw = selected
    steps, drives, grad_y = scratch(tiles, CHUNK), scratch(tiles, CHUNK), scratch(tiles, CHUNK)
    grad_steps, grad_drives = scratch(tiles, CHUNK), scratch(tiles, CHUNK)
    grad_v = grad_drives  # the one is worked out from the other, in place
    grad_chosen = np.zeros((CHUNK, columns), np.float32)  # of each row's δ, B and C
    # For one state: its decay, its value before each row, and the gradients of its B and C by lane.
    history = scratch(4, CHUNK)
    carried = scratch(tiles, STATES)  # the gradient that reaches a state from later rows
    for d in range(len(rates)):
        tiled = tiled_selection(selection[d])
        grad_tiled = scratch(tiles, columns)
        for b, length in enumerate(lengths):
            own = b % rates.shape[1]
            carried.fill(0)
            for chunk in range((length - 1) // CHUNK, -1, -1):
                first = chunk * CHUNK
                count = min(CHUNK, length - first)
                select_chunk(x, weights, tiled, (b, d, length, first), selected, is_rough)
                for tile in range(tiles):
                    for i in range(count):
                        step = softplus(load(raw, (tile, i, 0)), is_rough)
                        store(steps, (tile, i, 0), step)
                        store(drives, (tile, i, 0), step * load(v, (tile, i, 0)))
                        store(grad_steps, (tile, i, 0), splat(0.0))
                        store(grad_drives, (tile, i, 0), splat(0.0))
                    for i in range(count):
                        at = b, row_at(d, length, first + i), tile * LANES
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
                            source = b, row_at(d, length, first + i - lag), c
                            add_to(grad_x, source, load(grad_v, (tile, i, 0)) * weight)
                            grad_weight += load(grad_v, (tile, i, 0)) * load(x, source)
                        add_to(grad_conv_weight, tap, grad_weight)
        for c in range(x.shape[2]):
            for column in range(columns):
                grad_selection[d, c, column] = grad_tiled[c // LANES, column, c % LANES]
