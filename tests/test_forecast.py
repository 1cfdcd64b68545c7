import base64
import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st

import antcli
from antcli.core.colours import _oklab, class_colours
from antcli.extraction.skipping import SkippingReader
from antcli.metrics.starts import StartScorer
from benchmarks import calibration, process
from tests.builders import numbered_picture, write_video
from tests.test_train import same_weights

QUICK = {"data.seconds_per_row": 0.5, "train.updates": 4, "model.blocks": 1, "sample.steps": 2}
AWKWARD = {"cut": "<b>", "drill": "[red]", "sand": "=1+1", "glue": "a_b%", "press": "$\\x$ 切る"}


@pytest.fixture
def timelines():
    return process.write_project(Path(), 10)


def quick(recipe=None, **options):
    return antcli.train(recipe, overrides=QUICK | options.pop("overrides", {}), **options)


def test_forecasts_are_near_the_known_truth():
    process.write_project(Path(), 200)
    run = antcli.train(overrides={"data.seconds_per_row": 0.5, "train.updates": 100})
    errors, covered = calibration.measure(run, Path("new"), futures=100, cuts=12)
    assert errors.mean() < 0.06
    assert 0.65 < covered < 0.92


@pytest.mark.parametrize("at", [0, 0.3, 7.2, 20])
def test_nothing_after_the_cut_reaches_a_forecast(timelines, at):
    quick()
    features, kept = np.load("features/v000.npy"), int(at / 0.5)
    (expected,) = antcli.sample("features/v000.npy", at=at).forecasts
    Path("labels.csv").unlink()
    for rows in (1, 900):
        np.save("other.npy", np.vstack([features[:kept], np.full((rows, 32), 9)]))
        (found,) = antcli.sample("other.npy", at=at).forecasts
        assert found.futures() == expected.futures()


def test_a_raw_video_is_decoded_only_up_to_the_cut(monkeypatch):
    for name in "ab":
        write_video(Path(f"videos/{name}.mp4"), range(50))
    antcli.extract("videos", preset="timm:resnet18.a1_in1k", size=32, fps=10, window=4, stride=2)
    Path("labels.csv").write_text("video,start,end,label\na,0,1,x\nb,1,2,y\n")
    quick()
    expected = antcli.sample("videos/a.mp4", at=1.1, n=50).forecasts[0].futures()

    decoded, frames = [], SkippingReader.frames
    monkeypatch.setattr(
        SkippingReader, "frames", lambda r: (decoded.append(f) or f for f in frames(r))
    )
    write_video(Path("longer.mp4"), range(500), draw=lambda n: numbered_picture(n if n < 28 else 0))
    found = antcli.sample("longer.mp4", at=1.1, n=50).forecasts[0].futures()
    assert len(decoded) == 29
    # The two files were compressed apart, so their features differ a little.
    assert np.mean([a == b for a, b in zip(found, expected, strict=True)]) > 0.5
    assert not Path("runs/manta/features").exists()


def test_rolling_forecasts_are_the_single_ones(timelines):
    quick()
    rolling = antcli.sample("features/v000.npy", every="5s", at="0:17", horizon=10).forecasts
    assert [forecast.at for forecast in rolling] == [5, 10, 15]
    assert rolling[1].chances() == antcli.sample("features/v000.npy", at=10, horizon=10).summary()
    assert not any(s.label == "finished" for f in rolling for own in f.futures() for s in own[:-1])
    (last,) = antcli.sample("features/v000.npy").forecasts
    assert last.at == len(np.load("features/v000.npy")) / 2


def test_held_out_videos_never_reach_the_weights(timelines):
    before = quick()
    for video in before.record.folds[0].held_out:
        np.save(f"features/{video}.npy", -np.load(f"features/{video}.npy"))
    assert same_weights(before, quick())


def test_cross_validation_scores_start_times_and_files_score_alike(timelines, shell):
    run = quick(split="all")
    assert len(run.record.folds) == 5
    assert run.record.classes.names[-1] == "finished"
    assert "Range coverage" in shell("evaluate")
    antcli.sample(run=quick(), alpha=0.3, out="futures.npz")
    own = {
        (r["metric"], r["beta"]): r["value"] for r in antcli.evaluate().rows if not r["baseline"]
    }
    for row in antcli.evaluate(predictions="futures.npz", truth="labels.csv").rows:
        assert row["baseline"] or row["value"] == own[row["metric"], row["beta"]]


@given(st.integers(0, 100))
def test_start_scores_match_a_plain_implementation(seed):
    random = np.random.default_rng(seed)
    truth, *futures = rows = random.integers(4, size=(8, 10)).repeat(4, axis=1).astype(np.int16)
    scorer = StartScorer(0.25, [0.5], background=0)
    scorer.add(rows[1:], truth, rate=2)
    errors, covered = [], []
    for action in set(truth[10:30]) - {0, truth[9]}:
        true, *drawn = (
            list(f[10:30]).index(action) for f in (truth, *futures) if action in f[10:30]
        )
        errors.append(abs(np.median(drawn or [20]) - true) / 2)
        covered.append(bool(drawn) and min(drawn) <= true <= max(drawn))  # so with under 10 futures
    expected = [np.mean(errors), 100 * np.mean(covered)] if errors else [np.nan] * 2
    np.testing.assert_allclose(np.ravel([*scorer.scores().values()]), expected)


def test_labels_stay_text_everywhere(timelines, shell):
    text = Path("labels.csv").read_text()
    for plain, awkward in AWKWARD.items():
        text = text.replace(f",{plain}\n", f",{awkward}\n")
    Path("labels.csv").write_text(text, "utf-8")
    quick()
    forecast = "sample", "features/v000.npy", "--at=1", "--n=50"
    assert all(label in shell(*forecast, "--plot=a.png") for label in AWKWARD.values())
    assert r"a\_b\%" in shell(*forecast, "--format=latex", "--plot=a.pdf")
    rows = json.loads(shell(*forecast, "--format=json", "--out=a.csv", "--plot=a.svg"))
    assert all(
        1 <= r["start_p10"] <= r["start_median"] <= r["start_p90"] for r in rows if r["probability"]
    )
    with Path("a.csv").open(encoding="utf-8") as file:
        assert "'=1+1" in {row["action"] for row in csv.DictReader(file)}
    assert {*AWKWARD.values()} <= {
        text.strip() for text in ElementTree.parse("a.svg").getroot().itertext()
    }
    for _ in range(2):  # antcli replaces its own files
        for suffix in ("csv", "json", "vtt", "eaf"):
            shell(*forecast, f"--out=a.{suffix}")
    assert json.loads(Path("a.json").read_text()) == rows
    assert "&lt;b&gt;" in Path("a.vtt").read_text("utf-8")
    assert "<b>" in pympi.Eaf("a.eaf").get_tier_names()

    page = Path(shell("report").strip()).read_text("utf-8")
    assert "<b>" not in page
    assert not re.search("https?:|<script", page)
    images = [
        ElementTree.fromstring(base64.b64decode(d)) for d in re.findall('base64,([^"]*)', page)
    ]
    assert len(images) == 3 + 2  # charts, and held-out videos
    assert "<b>" in "".join(images[2].itertext())


@pytest.mark.parametrize("recipe", ["facnet", "eatr"])
def test_one_table_serves_the_other_tasks_and_their_reports(timelines, shell, recipe):
    antcli.train(recipe, split="all", overrides={"data.seconds_per_row": 0.5, "train.epochs": 1})
    query = ["--query=cut"] if recipe == "eatr" else []
    shell("localize", "features/v000.npy", *query, "--plot=a.svg")
    assert ("Highlight" if query else "Foreground") in Path("a.svg").read_text("utf-8")
    shell("report", "--out=page.html")
    assert all(f'alt="{video}' in Path("page.html").read_text("utf-8") for video in timelines)


def test_48_classes_have_distinct_colours():
    colours = {*class_colours(map(str, range(48))).values()}
    looks = _oklab(np.array([[*bytes.fromhex(colour[1:])] for colour in colours]))
    distances = np.linalg.norm(looks[:, None] - looks, axis=2) + np.eye(50)
    assert distances.min() > 0.08  # 0.02 is just noticeable


def test_mistakes(timelines, shell):
    assert "seconds_per_row" in shell.refuses("train")
    quick("manta-fast-direct")
    video = "features/v000.npy"
    assert "`antcli train manta`" in shell.refuses("sample", video, "--at=3")
    quick()
    assert "data.horizon=600" in shell.refuses("sample", video, "--horizon=10min")
    assert "past the end of v000" in shell.refuses("sample", video, "--at=1:00:00")
    assert "not a time" in shell.refuses("sample", video, "--at=soon")
    assert "needs a video" in shell.refuses("sample", "--at=3")
    assert "raise --every" in shell.refuses("sample", video, "--every=0.00001")
    assert "a project's labels" in shell.refuses("sample", video, "--out=labels.csv")
    assert ".png" in shell.refuses("sample", video, "--plot=a.gif")
