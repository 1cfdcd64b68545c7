import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from antcli.core.timebase import TimeBase


@given(st.integers(1, 20), st.integers(1, 30), st.integers(-10, 0), st.integers(0, 300))
def test_rows_before_a_frame_survive_the_trip_through_seconds(stride, window, start, cut):
    rate = 30000 / 1001
    rows = TimeBase(stride, window, start).scaled(1 / rate).scaled(rate)
    assert rows.rows_before(cut) == sum(start + i * stride + window <= cut for i in range(400))


def test_a_frame_belongs_to_the_snippet_around_it():
    frames = np.array([0, 15, 16, 40])
    assert TimeBase(16, 16).rows_at(frames + 0.5).tolist() == [0, 0, 1, 2]
    assert TimeBase(1, 21, -10).rows_at(frames + 0.5).tolist() == frames.tolist()
    assert TimeBase(16, 16).scaled(1 / 25) == TimeBase(0.64, 0.64)
