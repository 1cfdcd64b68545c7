"""Triton kernels that sample through whole blocks, on either side of the scan.

Arrays are contiguous, with the letters of `reference.py`. A program takes a chunk of rows of one
sequence, and goes through the channels a tile at a time. Padding is neither read nor written.
"""

import triton
import triton.language as tl

from antcli.nn.scan.operator import NORM_EPSILON
from antcli.nn.scan.triton_kernels import convolved, kernel, load_rows, store_rows

_EPSILON = tl.constexpr(NORM_EPSILON)
_PADDED_RANK = tl.constexpr(16)  # the smallest side of a product


@triton.jit
def _times_transposed(left, weight, outputs, inputs, stride, precision: tl.constexpr):
    """Apply the part (outputs, inputs) of a linear layer's `weight` to the rows `left`."""
    right = tl.load(weight + outputs[None, :] * stride + inputs[:, None])
    return tl.dot(left, right, input_precision=precision)


@triton.jit
def _softplus(x):
    """Return max(x, 0) + log(1 + e), where e = exp(-|x|). A series keeps a small e exact."""
    e = tl.exp(-tl.abs(x))
    series = e * (1 - e * (1 / 2 - e * (1 / 3 - e * (1 / 4 - e / 5))))
    return tl.maximum(x, 0.0) + tl.where(e < 0.06, series, tl.log(1 + e))


@kernel
def project(
    x, gate, y, h, lengths, output, modulation, norm_weight, norm_bias, value_weight, gate_weight,
    rows, channels: tl.constexpr, width: tl.constexpr, directions: tl.constexpr,
    has_next: tl.constexpr, chunk: tl.constexpr, tile: tl.constexpr, precision: tl.constexpr,
):  # fmt: skip
    """Add a block's output to `h` (B, L, W), then write the next block's `x` and `gate` (B, L, E).

    `y` (D, B, L, E) holds the block's scans. Before the first block, there are no `directions`.
    The grid is (B, row chunks).
    """
    b, first = tl.program_id(0).to(tl.int64), tl.program_id(1) * chunk
    length = tl.load(lengths + b).to(tl.int32)
    if first >= length:
        return
    t, w = first + tl.arange(0, chunk), tl.arange(0, width)
    own, h = b * rows * channels, h + b * rows * width
    hidden = load_rows(h, t, length, w, width)
    if directions > 0:
        update = tl.zeros((chunk, width), tl.float32)
        for c in range(0, channels, tile):
            e = c + tl.arange(0, tile)
            mixed = load_rows(y + own, t, length, e, channels)
            if directions > 1:
                other = (tl.num_programs(0) + b) * rows * channels
                mixed += load_rows(y + other, t, length, e, channels)
            z = load_rows(gate + own, t, length, e, channels)
            update += _times_transposed(
                mixed * z * tl.sigmoid(z), output, w, e, channels, precision
            )
        scale, shift = tl.load(modulation + w), tl.load(modulation + width + w)
        hidden += update * scale[None, :] + shift[None, :]
        store_rows(h, t, length, w, width, hidden)
    if has_next:
        centred = hidden - tl.sum(hidden, 1)[:, None] / width
        normed = centred * tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / width + _EPSILON)
        normed = normed * tl.load(norm_weight + w)[None, :] + tl.load(norm_bias + w)[None, :]
        for c in range(0, channels, tile):
            e = c + tl.arange(0, tile)
            values = _times_transposed(normed, value_weight, e, w, width, precision)
            store_rows(x + own, t, length, e, channels, values)
            gates = _times_transposed(normed, gate_weight, e, w, width, precision)
            store_rows(gate + own, t, length, e, channels, gates)


@kernel
def select(
    x, lengths, conv_weight, conv_bias, selection, selection_bias, step_weight, step_bias,
    v, steps, entries_exits, rows, channels: tl.constexpr, taps: tl.constexpr, rank: tl.constexpr,
    states: tl.constexpr, chunk: tl.constexpr, tile: tl.constexpr, precision: tl.constexpr,
):  # fmt: skip
    """From `x` (B, L, E), write the scan's `v` and `steps` (D, B, L, E), and its B and C.

    The grid is (B, row chunks, D).
    """
    b, first, d = tl.program_id(0).to(tl.int64), tl.program_id(1) * chunk, tl.program_id(2)
    length, sequence = tl.load(lengths + b).to(tl.int32), d * tl.num_programs(0) + b
    if first >= length:
        return
    t, r, n = first + tl.arange(0, chunk), tl.arange(0, _PADDED_RANK), tl.arange(0, 2 * states)
    x, own, columns = x + b * rows * channels, sequence * rows * channels, rank + 2 * states
    selection, selection_bias = selection + d * channels * columns, selection_bias + d * columns
    low_rank = tl.zeros((chunk, _PADDED_RANK), tl.float32) + tl.load(selection_bias + r)[None, :]
    pairs = tl.zeros((chunk, 2 * states), tl.float32) + tl.load(selection_bias + rank + n)[None, :]
    for c in range(0, channels, tile):
        e = c + tl.arange(0, tile)
        total = convolved(x, conv_weight, conv_bias, d, t, length, e, channels, taps)
        value = total * tl.sigmoid(total)
        store_rows(v + own, t, length, e, channels, value)
        # The columns past the rank belong to B. Zeros in the step weights take them out below.
        to_low_rank = load_rows(selection, e, channels, r, columns)
        to_pairs = load_rows(selection + rank, e, channels, n, columns)
        low_rank = tl.dot(value, to_low_rank, low_rank, input_precision=precision)
        pairs = tl.dot(value, to_pairs, pairs, input_precision=precision)
    store_rows(entries_exits + sequence * rows * 2 * states, t, length, n, 2 * states, pairs)
    for c in range(0, channels, tile):
        e = c + tl.arange(0, tile)
        to_steps = load_rows(step_weight + d * rank * channels, r, rank, e, channels)
        raw = tl.dot(low_rank, to_steps, input_precision=precision)
        raw += tl.load(step_bias + d * channels + e)[None, :]
        store_rows(steps + own, t, length, e, channels, _softplus(raw))
