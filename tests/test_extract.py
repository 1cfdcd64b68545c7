import json
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import timm
import torch

import antcli
from antcli.extraction.shards import choose_shard
from antcli.extraction.windows import padded, windows
from tests.builders import TINY, write_video


@pytest.fixture
def extract(random_i3d):
    def small_i3d(videos="videos", **options):
        return antcli.extract(videos, **{"weights": random_i3d, "size": 32} | options)

    return small_i3d


def names(folder="features"):
    return sorted(path.stem for path in Path(folder).glob("*.npy"))


def test_windows():
    assert list(windows(range(7), 3, 2)) == [[0, 1, 2], [2, 3, 4], [4, 5, 6]]
    assert list(windows(range(6), 2, 3)) == [[0, 1], [3, 4]]
    assert list(padded(range(2), 4, centred=False)) == [0, 1, 1, 1]
    assert list(padded(range(5), 4, centred=False)) == [0, 1, 2, 3, 4]
    assert list(windows(padded(range(3), 3, centred=True), 3, 1)) == [
        [0, 0, 1],
        [0, 1, 2],
        [1, 2, 2],
    ]


def test_features_and_their_record(extract):
    write_video(Path("videos/a.b.mp4"), range(100), fps=50)
    extract()
    features = np.load("features/a.b.npy")
    assert (features.shape, features.dtype) == ((3, 1024), np.float32)
    record = json.loads(Path("features/a.b.json").read_text())
    expected = {"backbone": "i3d", "streams": ["rgb"], "fps": 25, "window": 16, "stride": 16}
    assert expected.items() <= record.items()
    assert (record["duration"], record["format_version"], len(record["weights"])) == (2, 1, 64)


def test_a_timm_model_gets_its_own_preprocessing():
    name = "resnet18.a1_in1k"
    write_video(Path("a.mp4"), range(0, 40, 4), fps=10)
    antcli.extract("a.mp4", preset=f"timm:{name}", precision="float32")
    found = torch.from_numpy(np.load("features/a.npy"))
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with av.open("a.mp4") as video, torch.no_grad():
        expected = model(torch.stack([transform(f.to_image()) for f in video.decode(video=0)]))
    similarity = torch.cosine_similarity(found[:, None], expected[None], dim=-1)
    assert similarity.diag().min() > 0.9999
    assert similarity.argmax(dim=1).tolist() == list(range(10))


def test_a_folder_keeps_its_recipe(extract, shell):
    write_video(Path("videos/a.mp4"))
    extract(stride=8)
    shutil.copy("videos/a.mp4", "videos/b.mp4")
    assert "1 extracted, 1 already done" in shell("extract", "videos")
    assert (np.load("features/a.npy") == np.load("features/b.npy")).all()
    assert "stride 8 against 4" in shell.refuses("extract", "videos", "--stride", 4)
    assert "--force" in shell.refuses("extract", "videos", "--preset", "timm:resnet18")
    assert "2 extracted" in shell("extract", "videos", "--stride", 4, "--force")
    assert len(np.load("features/a.npy")) == 7


def test_only_a_changed_video_is_extracted_again(extract):
    video = write_video(Path("videos/a.mp4"))
    extract()
    os.utime(video, (0, 0))
    assert extract().skipped
    write_video(video, range(20))
    assert extract().written
    Path("videos").rename("moved")
    assert extract("moved").skipped
    Path("features/a.npy").write_bytes(b"damaged")
    assert extract("moved").written
    assert names() == ["a"]


def test_videos_with_one_name_keep_their_own_features(extract):
    for length, path in enumerate(["x/a.mp4", "y/a.mp4", "y/a.MOV", "b.mp4", ".hidden/c.mp4"], 1):
        write_video(Path("videos", path), range(16 * length))
    first = extract().written
    assert sorted(len(np.load(path)) for path in first.values()) == [1, 2, 3, 4]
    write_video(Path("videos/z/b.mp4"), range(80))
    assert extract("videos/z").written == {Path("videos/z/b.mp4"): Path("features/z_b.npy")}
    assert first.items() <= extract().skipped.items()


def test_features_follow_videos_that_are_moved_or_converted(extract):
    for length, path in enumerate(["x/a.mp4", "y/a.mp4", "b.avi"], 1):
        write_video(Path("videos", path), range(16 * length))
    extract()
    Path("videos").rename("done")
    assert len(extract("done").skipped) == 3
    Path("done/b.avi").unlink()
    assert Path("features/b.npy") in extract(write_video(Path("done/b.mp4"))).written.values()
    write_video(Path("videos/x/a.mp4"), range(80))  # another video, in a moved one's old place
    extract()
    assert len(extract("done").skipped) == 3
    assert len(names()) == 4


def test_the_users_own_json_is_never_replaced(shell):
    write_video(Path("a.mp4"))
    Path("a.json").write_text("{}")
    assert "a.json is not antcli's" in shell.refuses("extract", "a.mp4", "--out", ".", "--force")


def test_downloaded_features_are_never_replaced_unasked(project, shell):
    write_video(Path("v0.mp4"))
    assert "no valid record" in shell.refuses("extract", "v0.mp4")


def test_an_unreadable_file_is_named_and_the_rest_carry_on(random_i3d, shell):
    write_video(Path("videos/good.mp4"))
    Path("videos/bad.mp4").write_text("not a video")
    shell("extract", "videos", "--weights", random_i3d, "--size", 32, code=1)
    assert "bad.mp4 is not a readable video" in shell.stderr
    assert sorted(path.name for path in Path("features").iterdir()) == [
        ".lock",
        "good.json",
        "good.npy",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["a.mp4", "--preset", "i3D"], "--preset i3D"),
        (["a.mp4", "--preset", "timm:resnet81"], "not a timm model"),
        (["a.mp4", "--window", "8"], "9 or more"),
        (["a.mp4", "--fps", "0"], "--fps"),
        (["a.mp4", "--fps", "fast"], "is not a rate"),
        (["a.mp4", "--fps", "nan"], "--fps"),
        (["a.mp4", "--streams", "depth"], "rgb or flow"),
        (["a.mp4", "--flow", "dis"], "--streams rgb,flow"),
        (["a.mp4", "--preset", "clip", "--streams", "flow"], "is for I3D"),
        (["a.mp4", "--decoder", "opencv"], "pyav or decord"),
        (["a.mp4", "--shard", "2/2"], "from 0 to N - 1"),
        (["a.mp4", "--weights", "none.pt"], "none.pt does not exist"),
        (["a.mp4", "--out", "a.mp4"], "name a folder"),
    ],
)
def test_bad_options(shell, arguments, expected):
    write_video(Path("a.mp4"))
    assert expected in shell.refuses("extract", *arguments)


@pytest.fixture
def filmed(project, extract):
    """A project with a label for each video frame, and rows that cover 16. Gives frame counts."""
    shutil.rmtree("features")
    frames = {path.stem: len(path.read_text().split()) for path in Path("groundTruth").iterdir()}
    for name, count in frames.items():
        write_video(Path(f"videos/{name}.mp4"), range(count))
    extract(stride=4)
    return frames


def test_snippets_that_cross_the_cut_are_not_observed(filmed, extract):
    antcli.train("manta-fast-direct", overrides=TINY)
    before = antcli.sample(alpha=0.3).futures(0.3)["v0"]

    cut = int(0.3 * filmed["v0"])
    features = np.load("features/v0.npy")
    crossing = np.arange(len(features)) * 4 + 16 > cut
    features[crossing] = np.nan
    np.save("features/v0.npy", features)
    assert (antcli.sample(alpha=0.3).futures(0.3)["v0"] == before).all()
    features[crossing.argmax() - 1] = np.nan
    np.save("features/v0.npy", features)
    with pytest.raises(antcli.AntcliError, match="NaN"):
        antcli.sample(alpha=0.3)

    extract("videos/v1.mp4", out="other", stride=8)
    with pytest.raises(antcli.AntcliError, match="stride 8 against 4"):
        antcli.sample("other/v1.npy")


def test_real_clips(real_data, real_i3d):
    clips = [real_data / "gmdcsa24" / name for name in ("s3_fall_01.mp4", "s4_fall_02.mp4")]
    written = antcli.extract(clips, weights=real_i3d).written
    assert len(written) == 2
    for path in written.values():
        features, record = np.load(path), json.loads(path.with_suffix(".json").read_text())
        assert features.shape == (round(record["duration"] * 25) // 16, 1024)
        assert (np.linalg.norm(features, axis=1) > 1).all()


def test_shards_share_the_videos_and_agree_on_names(extract):
    for path in ("x/a.mp4", "y/a.mp4", "b.mp4", "c.mp4", "d.mp4"):
        write_video(Path("videos", path), range(4))
    assert [len(extract(shard=f"{i}/3").written) for i in (2, 0, 1)] == [1, 2, 2]
    assert names() == ["b", "c", "d", "x_a", "y_a"]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, (0, 1)),
        ({"RANK": 2, "WORLD_SIZE": 4, "SLURM_PROCID": 0, "SLURM_NTASKS": 2}, (2, 4)),
        ({"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": 1, "SLURM_NTASKS": 3}, (1, 3)),
        ({"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 3}, (0, 1)),
    ],
)
def test_the_shard_defaults_to_the_rank(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", {key: str(value) for key, value in environment.items()})
    assert choose_shard(None) == expected
    assert choose_shard("1/2") == (1, 2)


def test_linked_folders_are_searched_once(extract):
    write_video(Path("elsewhere/a.mp4"))
    Path("videos").mkdir()
    Path("videos/link").symlink_to("../elsewhere")
    Path("videos/loop").symlink_to(".")
    assert list(extract().written) == [Path("videos/link/a.mp4")]


def test_sample_extracts_raw_videos_as_the_run_was(filmed, shell):
    run = antcli.train("manta-fast-direct", overrides=TINY)
    expected = antcli.sample(alpha=0.3).futures(0.3)["v0"]
    assert (antcli.sample("videos/v0.mp4", alpha=0.3).futures(0.3)["v0"] == expected).all()
    assert not (run.folder / "features").exists()  # the project's own were used

    shutil.move("features", "old")
    shutil.copytree("videos", "new")
    assert (antcli.sample("new/v0.mp4", alpha=0.3).futures(0.3)["v0"] == expected).all()
    assert len(antcli.sample("new", alpha=0.3).summary()) == len(filmed)
    Path("new/bad.mp4").write_text("not a video")
    result = antcli.sample("new", alpha=0.3)
    assert len(result.summary()) == len(filmed)
    assert "bad.mp4 is not a readable video" in result.failed[Path("new/bad.mp4")]
    assert "bad.mp4 is not a readable video" in shell.refuses("sample", "new/bad.mp4")


def test_raw_videos_need_a_run_whose_features_have_a_record(run, shell):
    assert "no record" in shell.refuses("sample", write_video(Path("a.mp4")))
