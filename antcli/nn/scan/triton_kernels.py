"""Triton kernels for the convolution and the scan; `reference.py` says what they compute.

Arrays are contiguous, with the letters of `reference.py`. A program takes a tile of channels of
one sequence. Sums across programs are written as parts, not by atomics, so that results repeat.
Outputs must arrive zeroed, since padding is never written.
"""

import triton
import triton.language as tl

# One compiled kernel serves every number of rows.
kernel = triton.jit(do_not_specialize=["rows"])

_LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def load_rows(array, rows, length, columns, width):
    """Load the tile (rows, columns) of an (L, width) `array`, with zeros outside the sequence."""
    inside = (rows[:, None] >= 0) & (rows[:, None] < length)
    return tl.load(array + rows[:, None] * width + columns[None, :], inside, other=0.0)


@triton.jit
def store_rows(array, rows, length, columns, width, tile):
    inside = (rows[:, None] >= 0) & (rows[:, None] < length)
    tl.store(array + rows[:, None] * width + columns[None, :], tile, inside)


@triton.jit
def convolved(x, weight, bias, d, t, length, e, channels, taps: tl.constexpr):
    """Return the convolution of direction `d` at rows `t`, before the SiLU."""
    total = tl.load(bias + d * channels + e)[None, :]
    for lag in tl.static_range(taps):
        tap = tl.load(weight + (d * taps + taps - 1 - lag) * channels + e)
        total += tap[None, :] * load_rows(x, t - (1 - 2 * d) * lag, length, e, channels)
    return total


@triton.jit
def _convolution_tile(lengths, chunk: tl.constexpr, tile: tl.constexpr):
    """Return this program's sequence, length, rows and channels on the grid (B, chunks, tiles)."""
    b = tl.program_id(0).to(tl.int64)
    t = tl.program_id(1).to(tl.int64) * chunk + tl.arange(0, chunk)
    e = tl.program_id(2) * tile + tl.arange(0, tile)
    return b, tl.load(lengths + b), t, e


@kernel
def convolve_forward(
    x, lengths, weight, bias, out, rows, channels: tl.constexpr,
    directions: tl.constexpr, taps: tl.constexpr, chunk: tl.constexpr, tile: tl.constexpr,
):  # fmt: skip
    """Write the SiLU of each direction's convolution of `x` (B, L, E) to `out` (D, B, L, E)."""
    b, length, t, e = _convolution_tile(lengths, chunk, tile)
    x += b * rows * channels
    for d in tl.static_range(directions):
        total = convolved(x, weight, bias, d, t, length, e, channels, taps)
        own = (d * tl.num_programs(0) + b) * rows * channels
        store_rows(out + own, t, length, e, channels, total * tl.sigmoid(total))


@kernel
def convolve_backward(
    x, lengths, weight, bias, grad_out, grad_x, parts, rows, channels: tl.constexpr,
    directions: tl.constexpr, taps: tl.constexpr, chunk: tl.constexpr, tile: tl.constexpr,
):  # fmt: skip
    """Fill `grad_x`, and `parts` (B, row chunks, D, K + 1, E) with tap, then bias gradients."""
    b, length, t, e = _convolution_tile(lengths, chunk, tile)
    x += b * rows * channels
    parts += (b * tl.num_programs(1) + tl.program_id(1)) * directions * (taps + 1) * channels
    inputs = load_rows(x, t, length, e, channels)
    grad_inputs = tl.zeros((chunk, tile), tl.float32)
    for d in tl.static_range(directions):
        own = (d * tl.num_programs(0) + b) * rows * channels
        for lag in tl.static_range(taps):
            reader = t + (1 - 2 * d) * lag  # the rows that read rows t through this tap
            total = convolved(x, weight, bias, d, reader, length, e, channels, taps)
            opening = tl.sigmoid(total)
            grad = load_rows(grad_out + own, reader, length, e, channels)
            grad *= opening * (1 + total * (1 - opening))
            tap = taps - 1 - lag
            grad_inputs += grad * tl.load(weight + (d * taps + tap) * channels + e)[None, :]
            tl.store(parts + (d * (taps + 1) + tap) * channels + e, tl.sum(grad * inputs, 0))
            if lag == 0:
                tl.store(parts + (d * (taps + 1) + taps) * channels + e, tl.sum(grad, 0))
    store_rows(grad_x + b * rows * channels, t, length, e, channels, grad_inputs)


@triton.jit
def _compose(earlier_decay, earlier_inflow, decay, inflow):
    return earlier_decay * decay, earlier_inflow * decay + inflow


@triton.jit
def _rows_at(positions, d, length):
    """Return the rows that direction `d` visits at `positions`."""
    return tl.where(d == 0, positions, length - 1 - positions)


@triton.jit
def _decays(step, rate):
    """Return exp(Δ A) (rows, N, channels). A GPU has an instruction for powers of two."""
    return tl.exp2(step[:, None, :] * (rate * _LOG2_E)[None, :, :])


@triton.jit
def _is_row(row: tl.constexpr, chunk: tl.constexpr):
    return (tl.arange(0, chunk) == row)[:, None, None]


@triton.jit
def _recurrence(state, decay, inflow, chunk: tl.constexpr):
    """Run state = decay * state + inflow down the rows, and return each row's state and the last.

    In a program of one warp, each thread holds whole columns, so this compiles to a plain loop.
    """
    inflow = tl.where(_is_row(0, chunk), inflow + decay * state[None, :, :], inflow)
    _, history = tl.associative_scan((decay, inflow), 0, _compose)
    # The compiler removes additions of zero only if they are of integers.
    bits = tl.where(_is_row(chunk - 1, chunk), history.to(tl.int32, bitcast=True), 0)
    return history, tl.sum(bits, 0).to(tl.float32, bitcast=True)


@triton.jit
def _load_chunk(v, steps, entries_exits, t, length, e, channels, states: tl.constexpr):
    """Load v, Δ, B and C at the rows `t`."""
    n = tl.arange(0, states)
    return (
        load_rows(v, t, length, e, channels),
        load_rows(steps, t, length, e, channels),
        load_rows(entries_exits, t, length, n, 2 * states),
        load_rows(entries_exits + states, t, length, n, 2 * states),
    )


@kernel
def scan_forward(
    v, steps, entries_exits, lengths, rates, skip, out, checkpoints, rows,
    channels: tl.constexpr, states: tl.constexpr, chunk: tl.constexpr, tile: tl.constexpr,
    shared_rates: tl.constexpr, training: tl.constexpr,
):  # fmt: skip
    """Write C · state + D v to `out` (D, B, L, E), which may be `v` itself.

    `entries_exits` (D, B, L, 2N) holds B and C; `rates` is (D, 1 or B, N, E).
    The grid is (B, D, channel tiles). `checkpoints` (D, B, row chunks, N, E) is for training.
    """
    b, d = tl.program_id(0).to(tl.int64), tl.program_id(1)
    e, n = tl.program_id(2) * tile + tl.arange(0, tile), tl.arange(0, states)
    length, sequence = tl.load(lengths + b).to(tl.int32), d * tl.num_programs(0) + b
    own, cells = sequence * rows * channels, n[:, None] * channels + e[None, :]
    v, steps, out = v + own, steps + own, out + own
    entries_exits += sequence * rows * 2 * states
    checkpoints += sequence * tl.cdiv(rows, chunk) * states * channels
    rate = tl.load(rates + (d if shared_rates else sequence) * states * channels + cells)
    skipped = tl.load(skip + d * channels + e)[None, :]
    state = tl.zeros((states, tile), tl.float32)
    t = _rows_at(tl.arange(0, chunk), d, length)
    ahead = _load_chunk(v, steps, entries_exits, t, length, e, channels, states)
    for number in range(tl.cdiv(length, chunk)):
        if training:
            tl.store(checkpoints + number * states * channels + cells, state)
        # The next chunk is on its way from memory while this one is worked on.
        value, step, entry, exit_ = ahead
        t = _rows_at(number * chunk + tl.arange(0, chunk), d, length)
        following = t + (1 - 2 * d) * chunk
        ahead = _load_chunk(v, steps, entries_exits, following, length, e, channels, states)
        inflow = (step * value)[:, None, :] * entry[:, :, None]
        history, state = _recurrence(state, _decays(step, rate), inflow, chunk)
        y = tl.sum(history * exit_[:, :, None], 1) + skipped * value
        store_rows(out, t, length, e, channels, y)


@kernel
def scan_backward(
    v, steps, entries_exits, lengths, rates, skip, checkpoints, grad_out,
    grad_v, grad_steps, entry_exit_parts, grad_rates, grad_skip, rows,
    channels: tl.constexpr, states: tl.constexpr, chunk: tl.constexpr, tile: tl.constexpr,
    shared_rates: tl.constexpr,
):  # fmt: skip
    """Fill the gradients. B and C's go to `entry_exit_parts` (D, B, channel tiles, L, 2N).

    `grad_rates` (D, B, N, E) and `grad_skip` (D, B, E) get a part for each sequence.
    """
    b, d = tl.program_id(0).to(tl.int64), tl.program_id(1)
    e, n = tl.program_id(2) * tile + tl.arange(0, tile), tl.arange(0, states)
    length, sequence = tl.load(lengths + b).to(tl.int32), d * tl.num_programs(0) + b
    own, cells = sequence * rows * channels, n[:, None] * channels + e[None, :]
    v, steps = v + own, steps + own
    entries_exits += sequence * rows * 2 * states
    entry_exit_parts += (sequence * tl.num_programs(2) + tl.program_id(2)) * rows * 2 * states
    checkpoints += sequence * tl.cdiv(rows, chunk) * states * channels
    rate = tl.load(rates + (d if shared_rates else sequence) * states * channels + cells)
    skipped = tl.load(skip + d * channels + e)[None, :]
    carried = tl.zeros((states, tile), tl.float32)  # the gradient of the next chunk's first state
    grad_rate, grad_skipped = tl.zeros((states, tile), tl.float32), tl.zeros((tile,), tl.float32)
    chunks = tl.cdiv(length, chunk)
    for done in range(chunks):
        number = chunks - 1 - done
        t = _rows_at(number * chunk + tl.arange(0, chunk), d, length)
        value, step, entry, exit_ = _load_chunk(
            v, steps, entries_exits, t, length, e, channels, states
        )
        state = tl.load(checkpoints + number * states * channels + cells)
        upstream = load_rows(grad_out + own, t, length, e, channels)
        next_step = load_rows(steps, t + 1 - 2 * d, length, e, channels)
        inflow = (step * value)[:, None, :] * entry[:, :, None]
        history, _ = _recurrence(state, _decays(step, rate), inflow, chunk)

        # The states' gradients follow the same recurrence, from the last row up.
        next_decay = tl.flip(_decays(next_step, rate), 0)
        direct = tl.flip(upstream[:, None, :] * exit_[:, :, None], 0)
        grad, carried = _recurrence(carried, next_decay, direct, chunk)
        grad = tl.flip(grad, 0)

        grad_drive = tl.sum(grad * entry[:, :, None], 1)
        grad_exponent = grad * (history - inflow)
        grad_step = tl.sum(grad_exponent * rate[None, :, :], 1) + grad_drive * value
        grad_rate += tl.sum(grad_exponent * step[:, None, :], 0)
        grad_skipped += tl.sum(upstream * value, 0)
        store_rows(grad_v + own, t, length, e, channels, grad_drive * step + upstream * skipped)
        store_rows(grad_steps + own, t, length, e, channels, grad_step)
        grad_entry = tl.sum(grad * (step * value)[:, None, :], 2)
        store_rows(entry_exit_parts, t, length, n, 2 * states, grad_entry)
        grad_exit = tl.sum(upstream[:, None, :] * history, 2)
        store_rows(entry_exit_parts + states, t, length, n, 2 * states, grad_exit)
    tl.store(grad_rates + sequence * states * channels + cells, grad_rate)
    tl.store(grad_skip + sequence * channels + e, grad_skipped)
