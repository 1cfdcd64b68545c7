import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from antcli.engine.trainer import average_decay
from antcli.methods.anticipation.config import AnticipationDataSettings as DataSettings
from antcli.methods.anticipation.config import ModelSettings
from antcli.methods.anticipation.generator import Inputs
from antcli.methods.anticipation.grid import TimeGrid
from antcli.methods.anticipation.manta import MantaBlock
from antcli.nn.dropout import Dropout
from antcli.runtime.micro_batches import split_by_length


def test_dropout_keeps_the_mean_and_drops_whole_channels():
    dropped = Dropout(0.4, torch.Generator().manual_seed(0))(torch.ones(200, 3, 50), (200, 1, 50))
    assert dropped.mean() == pytest.approx(1, abs=0.03)
    assert (dropped == 0).float().mean() == pytest.approx(0.4, abs=0.02)
    assert (dropped == dropped[:, :1]).all()


def test_the_average_warms_up_as_released():
    assert average_decay(100, 0.995) == 0
    assert average_decay(108, 0.995) == pytest.approx(0.75)
    assert average_decay(10_000, 0.995) == 0.995


def test_the_papers_grid_keeps_every_third_frame():
    grid = TimeGrid.at(0.2, 90, DataSettings(stride=3))
    assert grid.label_frames.tolist() == list(range(0, 62, 3))
    assert (grid.cut, grid.edges[-1]) == (18, 62)


@given(st.integers(1, 5000), st.floats(0.01, 0.99), st.sampled_from([0, 1, 2, 48]))
def test_a_grid_covers_each_frame_once(frames, alpha, rows):
    grid = TimeGrid.at(alpha, frames, DataSettings(rows=rows))
    assert grid.edges[0] == 0
    assert grid.edges[-1] == max(1, min(frames, int((alpha + 0.5) * frames)))
    assert (grid.edges[:-1] <= grid.label_frames).all()
    assert (grid.label_frames < grid.edges[1:]).all()
    assert not rows or grid.cut in grid.edges
    by_frame = grid.to_frames(np.arange(grid.rows)[None])[0]
    assert by_frame[grid.label_frames].tolist() == list(range(grid.rows))


@given(st.lists(st.integers(1, 2000), min_size=1, max_size=40))
def test_shares_hold_each_sequence_once(lengths):
    shares = split_by_length(lengths, torch.device("cpu"))
    assert sorted(index for share in shares for index in share) == list(range(len(lengths)))


def test_a_warped_grid_keeps_its_rows_and_observes_nothing_past_its_cut():
    segments = np.array([0, 100, 400, 1000])
    grid = TimeGrid.at(0.3, 1000, DataSettings(rows=16))
    assert np.array_equal(grid.warped(segments, np.full(3, 2.0)).edges, grid.edges)
    # The first segment now fills 400 of 1,300 frames, so the cut falls just before its end.
    warped = grid.warped(segments, np.array([4.0, 1.0, 1.0]))
    assert (warped.cut, warped.rows, warped.observed) == (97, grid.rows, grid.observed)
    assert warped.edges[warped.observed] == warped.cut


@pytest.mark.parametrize("model", [{}, {"mixer": "attention"}, {"generator": "mixant"}])
@pytest.mark.parametrize("lengths", [[9], [9, 4, 7]])
def test_a_block_that_skips_dropped_sequences_matches_one_that_does_not(model, lengths):
    torch.manual_seed(0)
    block = MantaBlock(ModelSettings(width=16, initial_gain=1, plain_blocks=0, **model), 0)
    h, time = torch.randn(len(lengths), 9, 16, requires_grad=True), torch.randn(len(lengths), 64)
    lengths = torch.tensor(lengths)
    is_row = (torch.arange(9) < lengths[:, None])[..., None]

    def plainly(h, inputs, time, dropout):
        mixed, routing = block.mixer.prepared()(block.norm(h), lengths, lengths)
        update = dropout(block.gain * block.mixer.output(mixed), (len(h), 1, 1))
        scale, shift = block.time(time)[:, None].chunk(2, dim=-1)
        return h + dropout(block.linear(update)) * (1 + scale) + shift, routing

    def results(function, seed):
        dropout = Dropout(0.5, torch.Generator().manual_seed(seed))
        out, routing = function(h, Inputs(*[None] * 3, lengths, lengths), time, dropout)
        loss = (out * is_row).square().sum()
        return out * is_row, routing, torch.autograd.grad(loss, [h, *block.parameters()])

    for seed in range(8):
        torch.testing.assert_close(
            results(block, seed), results(plainly, seed), rtol=1e-4, atol=1e-4
        )
