import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import antcli
from antcli.extraction.decoding import UnreadableVideoError, VideoReader
from antcli.extraction.decord_reader import DecordReader
from antcli.extraction.pictures import Framing
from antcli.extraction.timing import Clock, resample
from tests.awkward import CUT_OFF, PLAYABLE, UNREADABLE, make_all, read_picture

FRAMING = Framing(240, 240, "pillow")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is not installed")
    return make_all(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(params=["pyav", "decord"])
def reader(request):
    if request.param == "pyav":
        return VideoReader
    pytest.importorskip("decord")
    return DecordReader


def number(video, frame, colour_error=4):
    return read_picture(FRAMING.scale(video.pixels(frame)), colour_error)


@pytest.mark.parametrize("name", PLAYABLE)
def test_every_frame_is_right_and_on_time(files, reader, name):
    kind = PLAYABLE[name]
    with reader(files / name) as video:
        if reader is DecordReader and not kind.decord:
            with pytest.raises(UnreadableVideoError, match="use --decoder pyav"):
                next(video.frames())
            return
        found = [(number(video, t.frame, kind.colour_error), t.start) for t in video.frames()]
    assert tuple(shown for shown, _ in found) == kind.frames
    steps = kind.frames if name == "vfr.mp4" else range(len(found))
    starts = [float(start) for _, start in found]
    assert starts == pytest.approx([step / kind.fps for step in steps], abs=1e-3)
    assert (video.fps, video.seconds) == (kind.fps, pytest.approx(kind.seconds, abs=1e-3))


@pytest.mark.parametrize("name", CUT_OFF)
def test_a_cut_off_file_gives_a_prefix_and_then_an_error(files, reader, name):
    found = []
    with (
        pytest.raises(UnreadableVideoError, match=r"cut off|damaged|decord"),
        reader(files / f"cut_{name}") as video,
    ):
        found.extend(timed.frame for timed in video.frames())
    assert reader is DecordReader or 30 < len(found) < 100
    # The cut may spoil the last frame, and take away those shown just before it.
    assert [number(video, frame) for frame in found[:-3]] == list(range(len(found) - 3))


@pytest.mark.parametrize("name", ["plain.mp4", "vp9.webm", "full_range.avi"])
def test_a_file_that_lacks_only_its_last_frames_is_noticed(files, tmp_path, name):
    content = (files / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 97 // 100 - 1700 * ("avi" in name)])
    with pytest.raises(UnreadableVideoError), VideoReader(tmp_path / name) as video:
        list(video.frames())


@pytest.mark.parametrize("name", ["vp9.webm", "no_duration.webm", "screen.mkv", "offset_start.ts"])
def test_an_interrupted_download_of_full_size_is_noticed(files, tmp_path, reader, name):
    content = (files / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(UnreadableVideoError), reader(tmp_path / name) as video:
        list(video.frames())


def test_bad_files_are_named_and_the_rest_carry_on(files, random_i3d, shell, tmp_path):
    names = [*UNREADABLE, "cut_plain.mp4", "three_frames.mp4"]
    shell("extract", *(files / n for n in names), "--weights", random_i3d, "--size", 32, code=1)
    for name, reason in (UNREADABLE | {"cut_plain.mp4": "is cut off after"}).items():
        assert any(name in line and reason in line for line in shell.stderr.splitlines()), name
    assert [path.name for path in tmp_path.glob("features/*.npy")] == ["three_frames.npy"]
    assert np.load("features/three_frames.npy").shape == (1, 1024)


@pytest.mark.parametrize(
    ("name", "fps"),
    [("plain.mp4", "15"), ("plain.mp4", "1/2"), ("plain.mp4", "30000/1001"), ("vfr.mp4", "25")],
)
def test_rates_are_converted_as_ffmpeg_does(files, name, fps):
    convert = ["-vf", f"fps={fps}", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    raw = subprocess.check_output(["ffmpeg", "-v", "error", "-i", files / name, *convert])
    expected = [read_picture(p, 4) for p in np.frombuffer(raw, np.uint8).reshape(-1, 240, 320, 3)]
    with VideoReader(files / name) as video:
        assert [number(video, f) for f in resample(video.frames(), Fraction(fps))] == expected


@given(st.lists(st.none() | st.integers(-500, 500), min_size=1), st.booleans())
def test_time_starts_at_zero_and_never_runs_backwards(stamps, may_jump):
    clock = Clock(may_jump)
    placed = [clock.place(0, None if s is None else Fraction(s, 10), Fraction(1)) for s in stamps]
    starts = [timed.start for timed in placed]
    assert starts == sorted(starts)
    assert starts[0] == 0
    assert len(list(resample(placed, Fraction(3)))) == int(clock.end * 3 + Fraction(1, 2))


def test_decord_gives_pyavs_features(real_data, real_i3d):
    pytest.importorskip("decord")
    video = real_data / "videos" / "v_GGSY1Qvo990.mp4"
    pyav, decord = (
        np.load(antcli.extract(video, out=d, decoder=d, weights=real_i3d, stride=96).written[video])
        for d in ("pyav", "decord")
    )
    assert np.linalg.norm(pyav - decord) <= 0.01 * np.linalg.norm(pyav)
