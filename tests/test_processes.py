"""Several processes at once: under torchrun, or by accident; and files when one fails."""

import os
import resource
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import antcli
from antcli.extraction import pipeline
from benchmarks import process
from tests.builders import write_video

RESNET = {"preset": "timm:resnet18.a1_in1k", "size": 32}


def torchrun(*arguments, code=0):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    done = subprocess.run(
        [
            sys.executable,
            *launcher,
            f"--master-port={port}",
            "-m",
            "antcli",
            "--",
            *arguments,
            "--device=cpu",
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == code, done.stderr
    return done.stdout


def test_two_processes_train_and_sample_as_one(shell):
    process.write_project(Path(), 10)
    settings = "data.seconds_per_row=0.5", "train.epochs=3", "model.generator=mixant"
    options = [f"--set={setting}" for setting in (*settings, "train.batch_size=30")]
    shell("train", *options, "--name=one", "--device=cpu")
    assert torchrun("train", *options, "--name=two").split() == [str(Path("runs/two"))]
    one, two = (
        np.loadtxt(f"runs/{name}/split1/log.csv", delimiter=",", skiprows=1, usecols=1)
        for name in ("one", "two")
    )
    np.testing.assert_allclose(one, two, rtol=1e-4)

    torchrun("sample", "--run=two", "--alpha=0.3", "--out=two.npz")
    for stored in Path("runs/two/futures").iterdir():
        stored.unlink()
    shell("sample", "--run=two", "--alpha=0.3", "--out=one.npz", "--device=cpu")
    np.testing.assert_equal(dict(np.load("one.npz")), dict(np.load("two.npz")))


def test_two_processes_extract_as_one_also_past_a_bad_video():
    for number in range(3):
        write_video(Path(f"videos/{number}.mp4"), range(number, 20))
    antcli.extract("videos", out="one", device="cpu", **RESNET)
    Path("videos/00.mp4").write_text("not a video")
    options = (f"--{key}={value}" for key, value in RESNET.items())
    torchrun("extract", "videos", "--out=two", *options, code=1)
    for number in range(3):
        np.testing.assert_array_equal(np.load(f"one/{number}.npy"), np.load(f"two/{number}.npy"))


@pytest.mark.parametrize(
    ("video", "fps", "expected"),
    [("b/x.mp4", None, "another video"), ("b/y.mp4", 5, "other features")],
)
def test_a_command_that_overtakes_another_loses_nothing(monkeypatch, video, fps, expected):
    slow, quick = write_video(Path("a/x.mp4"), range(9)), write_video(Path(video), range(20))
    extract_videos = pipeline.extract_videos

    def overtaken(*arguments):
        monkeypatch.setattr(pipeline, "extract_videos", extract_videos)
        antcli.extract(quick, fps=fps, **RESNET)
        return extract_videos(*arguments)

    monkeypatch.setattr(pipeline, "extract_videos", overtaken)
    with pytest.raises(antcli.AntcliError, match=expected):
        antcli.extract(slow, **RESNET)
    again = antcli.extract([slow, quick])
    assert (list(again.written), list(again.skipped)) == ([slow], [quick])


@contextmanager
def room_for(size):
    """Writing fails as on a full disk, once a file has this many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_leaves_no_part_of_a_file(run, shell):
    write_video(Path("a.mp4"))
    antcli.extract("a.mp4", out="whole", **RESNET)
    with room_for(5000):
        message = shell.refuses(
            "extract", "a.mp4", "--out=new", *(f"--{k}={v}" for k, v in RESNET.items())
        )
    assert str(Path("new/a.npy")) in message
    assert not any(Path("new").iterdir())
    antcli.extract("a.mp4", out="new", **RESNET)
    np.testing.assert_array_equal(np.load("new/a.npy"), np.load("whole/a.npy"))

    with room_for(600):
        assert ".npz" in shell.refuses("sample")
    assert not any((run.folder / "futures").iterdir())
    assert "MoC" in shell("evaluate")


def test_a_kill_while_writing_leaves_no_part_of_a_file(run):
    """The system kills the process as soon as a file passes the size."""
    write_video(Path("a.mp4"))
    antcli.extract("a.mp4", out="whole", **RESNET)
    antcli.sample(n=3)
    for size, call in ((5000, f"extract('a.mp4', out='new', **{RESNET})"), (600, "sample(n=4)")):
        program = (
            "import antcli, resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
            f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size})); antcli.{call}"
        )
        assert subprocess.run([sys.executable, "-B", "-c", program]).returncode < 0
    assert {path.parent.name for path in Path().rglob("*.partial")} == {"new", "futures"}
    assert antcli.extract("a.mp4", out="new", **RESNET).written
    np.testing.assert_array_equal(np.load("new/a.npy"), np.load("whole/a.npy"))
    assert {len(futures) for futures in antcli.sample(n=4).futures(0.3).values()} == {4}
