"""Decoding only the frames that rows need gives what decoding all of them gives."""

import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import pytest
import torch

from antcli.data.records import read_record
from antcli.extraction import pipeline
from antcli.extraction.backbones import Backbone
from antcli.extraction.decoding import VideoReader
from antcli.extraction.extractor import Extractor
from antcli.extraction.folder import FeatureFolder
from antcli.extraction.nal_units import IrregularStreamError
from antcli.extraction.network_rows import NetworkRows
from antcli.extraction.pictures import Framing
from antcli.extraction.presets import Request, preset
from antcli.extraction.skipping import SkippingReader
from antcli.extraction.timing import resample
from tests.awkward import _copy_with_matrix
from tests.test_damaged_videos import spoil

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")

SOURCE = "-f lavfi -i testsrc2=s=96x64:r=25:d=4,noise=alls=9:allf=t"
H264 = f"{SOURCE} -c:v libx264 -preset veryfast -g 24 -x264-params b-adapt=0:scenecut=0"
HEVC = f"{SOURCE} -c:v libx265 -preset ultrafast -g 24 -x265-params log-level=none"
SKIPPED = {
    "plain.mp4": f"{H264} -movflags +faststart",
    "plain.mkv": "-i plain.mp4 -c copy",
    "edit_list.mp4": "-ss 0.5 -i plain.mp4 -c copy",
    "fragmented.mp4": "-i plain.mp4 -c copy -movflags frag_keyframe+empty_moov",
    "rotated.mp4": None,
    "no_b_frames.mp4": f"{H264} -bf 0",
    "open_gop.mp4": f"{H264}:open-gop=1",
    "intra_refresh.mp4": f"{H264}:intra-refresh=1",
    "repeated_headers.mkv": f"{H264}:repeat-headers=1:aud=1:pic-struct=1",
    "jitter.mp4": f"{H264} -vf settb=1/1000,setpts=PTS+'mod(N,3)'*5 "
    "-fps_mode vfr -enc_time_base 1/1000",
    "hevc.mp4": f"{HEVC}:open-gop=0",
    "hevc_open_gop.mkv": HEVC,
    "hevc_layers.mp4": f"{HEVC}:temporal-layers=3",
}
WHOLE = {
    "variable_rate.mp4": f"{H264} -vf select='lt(n,60)+not(mod(n,5))' -fps_mode vfr",
    "h264.ts": "-i plain.mp4 -c copy",
    "h264.avi": "-i plain.mp4 -c copy",
    "stamps_in_decoding_order.mp4": "-i plain.mp4 -c copy -bsf:v setts=pts=DTS",
    "mpeg4.mp4": f"{SOURCE} -c:v mpeg4 -bf 2",
    "interlaced.mp4": f"{H264} -flags +ildct+ilme",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skipping")
    for name, arguments in (SKIPPED | WHOLE).items():
        if arguments:
            command = ["ffmpeg", "-v", "error", *arguments.split(), name]
            subprocess.run(command, cwd=folder, check=True)
    _copy_with_matrix(folder / "plain.mp4", folder / "rotated.mp4", 90, mirrored=False)
    return folder


def pixel_extractor(**recipe):
    """Its rows are the pixels of its windows."""
    encoders = {"rgb": lambda windows: windows.flatten(1).float()}
    recipe = Request("timm:pixels", size=64, **recipe).completed()
    cpu = torch.device("cpu")
    backbone = Backbone(encoders, Framing(64, 64, "whole"), recipe, [torch.float32], cpu)
    return Extractor([NetworkRows(backbone)], cpu)


def outcomes(video, extractor, monkeypatch, caplog, until=None):
    """What extraction writes and says, first as it is, and then if it decodes every frame."""
    folder, found = FeatureFolder(Path("features")), []
    job = replace(folder.jobs([video])[0], until=until)
    for reader in (SkippingReader, lambda path, **_: VideoReader(path)):
        monkeypatch.setattr(pipeline, "SkippingReader", reader)
        caplog.clear()
        ((_, error),) = pipeline.extract_videos([job], folder, extractor, "pyav")
        written = str(error) if error else (job.target.read_bytes(), read_record(job.target))
        found.append((written, caplog.messages))
    return found


def skipped_count(video, rate):
    needs = [lambda frames, _: resample(frames, Fraction(rate))]
    try:
        with SkippingReader(video, needs) as reader:
            return sum(timed.frame is ... for timed in reader.frames())
    except IrregularStreamError:
        return 0


@pytest.mark.parametrize("name", SKIPPED | WHOLE)
def test_rows_and_records_are_the_same(files, name, monkeypatch, caplog):
    assert (skipped_count(files / name, 0.5) > 10) == (name in SKIPPED)
    for recipe in ({"fps": 0.4}, {"fps": 3.0}, {"window": 3, "stride": 29, "centred": True}):
        ours, expected = outcomes(files / name, pixel_extractor(**recipe), monkeypatch, caplog)
        assert ours == expected
        assert not isinstance(ours[0], str)


@pytest.mark.parametrize("until", [0.01, 0.5, 1.23, 1.5, 9])
def test_a_cut_gives_the_same_rows(files, until, monkeypatch, caplog):
    extractor = pixel_extractor(fps=2.0, window=2)
    ours, expected = outcomes(files / "plain.mp4", extractor, monkeypatch, caplog, until)
    assert ours == expected


def test_joined_presets_each_get_their_frames(files, monkeypatch, caplog):
    motion = Extractor.load(preset("motion"))
    pixels = pixel_extractor(fps=0.7)
    joined = replace(pixels, parts=[*motion.parts, *pixels.parts])
    ours, expected = outcomes(files / "plain.mp4", joined, monkeypatch, caplog)
    assert ours == expected
    assert not isinstance(ours[0], str)


def test_dense_rows_skip_nothing(files):
    assert skipped_count(files / "plain.mp4", 20) == 0


@pytest.mark.parametrize("damage", ["cut", "zero tail", 0, 25, 47, 99, "inside"])
def test_damage_is_reported_in_the_same_way(files, damage, monkeypatch, caplog):
    content, video = (files / "plain.mp4").read_bytes(), Path("damaged.mp4")
    if damage == "inside":  # of a key frame, whose headers stay whole
        with av.open(files / "plain.mp4") as container:
            key = [packet for packet in container.demux() if packet.is_keyframe][1]
        middle = key.pos + key.size // 2
        content = content[:middle] + b"\xff" * 200 + content[middle + 200 :]
    elif isinstance(damage, str):
        content = content[: len(content) * 7 // 10].ljust(len(content) * (damage != "cut"), b"\0")
    video.write_bytes(content)
    if isinstance(damage, int):
        spoil(video, {damage})
    ours, expected = outcomes(video, pixel_extractor(fps=1.0), monkeypatch, caplog)
    assert ours == expected
    assert "damaged.mp4" in str(ours[1] or ours[0])


def test_real_clips_give_the_same_rows(real_data, monkeypatch, caplog):
    for name in ("videos/v_ZNVhz7ctTq0.mp4", "jigsaws-suturing/videos/Suturing_D005.mp4"):
        assert skipped_count(real_data / name, 0.5) > 100
        ours, expected = outcomes(real_data / name, pixel_extractor(fps=0.5), monkeypatch, caplog)
        assert ours == expected


@pytest.mark.parametrize("lost", range(24, 36))
def test_a_lost_packet_gives_the_same_rows(files, lost, monkeypatch, caplog):
    dropping = ["-c", "copy", "-bsf:v", f"noise=drop=eq(n\\,{lost})", "lossy.mp4"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", files / "plain.mp4", *dropping], check=True)
    ours, expected = outcomes(Path("lossy.mp4"), pixel_extractor(fps=5.0), monkeypatch, caplog)
    assert ours == expected
