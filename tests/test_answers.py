import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st

import antcli
from antcli.cli.futures import show_forecasts
from antcli.cli.options import Format
from antcli.core.colours import class_colours, class_symbols
from antcli.data.predictions import Forecast
from antcli.data.video import Video
from antcli.engine.predictor import Predictor
from antcli.output.forecasts import Forecasts
from antcli.tasks.anticipation.baselines import Timelines
from antcli.tasks.anticipation.requests import FuturesRecipe, FuturesRequest
from benchmarks import process

CLASSES = "background", "cut", "glue", "finished"
QUICK = {"data.seconds_per_row": 0.5, "train.updates": 2, "model.blocks": 1, "sample.steps": 1}


def label_at(segments, time):
    return next((s.label for s in segments if s.start <= time < s.end), "finished")


def begins(segments, at, end):
    return [s for s in segments if at < s.start < end]


def step_after(segments, at, end):
    return next((s.label for s in begins(segments, at, end) if s.label != "background"), None)


@given(st.integers(0, 1000))
def test_rows_match_a_plain_reading_of_the_futures(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(4, size=(12, 6)).astype(np.int16)
    edges = np.sort(random.uniform(10, 40, (12, 7)), axis=1).clip(max=30)
    edges[:, 0], edges[:, 1], edges[:, -1] = 0, 10, 30
    labels, edges = labels[:, [0, 1, 2, 2, 3, 4, 5]], edges[:, [0, 1, 2, 2, 3, 4, 5, 6]]
    forecast = Forecast("v", 10, 20, CLASSES, labels, edges, 1)
    futures = forecast.futures()
    for row in forecast.chances():
        action = row["action"]
        assert row["now"] == np.mean([label_at(f, 10) == action for f in futures])
        assert row["next"] == np.mean([step_after(f, 10, 30) == action for f in futures])
        own = ([s.start for s in begins(f, 10, 30) if s.label == action] for f in futures)
        firsts = [times[0] for times in own if times]
        assert row["begin_probability"] == len(firsts) / 12
        expected = np.quantile(firsts, [0.1, 0.5, 0.9], method="weibull") if firsts else [None] * 3
        found = [row[f"begin_{key}"] for key in ("p10", "median", "p90")]
        assert found == pytest.approx(list(expected), abs=1e-3)


def test_every_output_says_what_is_under_way_and_next(capsys):
    labels = np.array([[1, 0, 2, 1]] * 3 + [[2, 2, 2, 2]], np.int16)
    edges = np.tile([10.0, 12, 15, 20, 30], (4, 1))
    first = Forecast("v", 10, 20, CLASSES, labels, edges, 0, unfamiliar=True)
    single = Forecasts([first], {"v": None})
    rolling = Forecasts([first, replace(first, at=12, edges=edges + 2)], {"v": None})
    show_forecasts(single, Format.TABLE)
    text = capsys.readouterr().out
    assert text.splitlines()[1].startswith("UNFAMILIAR")
    assert "Under way: cut (0.75)\nNext: glue (0.75), in 0:05" in text
    show_forecasts(rolling, Format.TABLE)
    assert "0:12 UNFAMILIAR" in capsys.readouterr().out
    for result in (single, rolling):
        result.save("a.vtt")
        subtitles = Path("a.vtt").read_text()
        assert "UNFAMILIAR footage. Under way: cut, and again in 0:10 (0.75)" in subtitles
        assert "Next: glue" in subtitles
        result.save("a.eaf")
        eaf = pympi.Eaf("a.eaf")
        for tier in eaf.get_tier_names():
            spans = sorted(eaf.get_annotation_data_for_tier(tier))
            assert all(a[1] <= b[0] for a, b in pairwise(spans))


def test_blind_goes_on_from_the_same_time_in_videos_that_last_so_long():
    def timeline(*labels):
        return Video("t", [], len(labels), fps=0.5), np.array(labels, np.int16)

    blind = Timelines([timeline(2, 2), timeline(0, 1, 1, 2)], CLASSES)
    assert blind.forecast("v", 5, 4, 2).sampled(4).tolist() == [[1, 2, 2, 3]] * 2
    assert blind.forecast("v", 50, 4, 1).sampled(2).tolist() == [[3, 3]]


def test_each_class_keeps_its_own_colour_and_symbol():
    names = [f"step {number}" for number in range(116)]
    for look in (class_colours, class_symbols):
        own = look([*names, "finished"])
        assert own == look(names)
        assert len({own[name] for name in (*names, "background", "finished")}) == 118
        assert len({look(["finished", "(finished)"])[n] for n in ("finished", "(finished)")}) == 2


@pytest.fixture
def trained():
    process.write_project(Path(), 10)
    return antcli.train("manta", overrides=QUICK)


def test_scores_in_seconds_are_those_of_the_sampled_forecasts(trained, shell):
    rows = json.loads(shell("evaluate", "--every=7", "--horizon=10", "--n=8", "--format=json"))
    assert shell.stderr.count("Verdict: ") == 1
    assert all(row["horizon"] == 10 and "alpha" not in row for row in rows)
    means = [row for row in rows if row["split"] == "mean"]
    assert all(row["low"] <= row["value"] <= row["high"] for row in means)
    own = {row["metric"]: row["value"] for row in means if not row["baseline"]}
    for row in (row for row in means if row["baseline"] and row["metric"] in own):
        assert row["difference"] == pytest.approx(row["value"] - own[row["metric"]])

    files = [f"features/{video}.npy" for video in trained.record.folds[0].held_out]
    result, briers, right = antcli.sample(files, every=7, horizon=10, n=8, plot="a.svg"), [], []
    for forecast in result.forecasts:
        truth, futures = result.truths[forecast.video], forecast.futures()
        if forecast.at >= truth[-1].end:
            continue
        now = max(forecast.classes, key=[label_at(f, forecast.at) for f in futures].count)
        right.append(now == label_at(truth, forecast.at))
        for time in forecast.at + np.arange(0.025, 10, 0.05):
            drawn, true = [label_at(f, time) for f in futures], label_at(truth, time)
            briers.append(sum((drawn.count(c) / 8 - (c == true)) ** 2 for c in forecast.classes))
    assert own["brier"] == pytest.approx(np.mean(briers), abs=0.003)
    assert own["now_accuracy"] == pytest.approx(100 * np.mean(right))
    assert "Truth" in next(Path().glob("a-*.svg")).read_text("utf-8")

    Path("other").mkdir()
    np.save(namesake := Path("other", Path(files[0]).name), -np.load(files[0]))
    assert not antcli.sample(namesake, plot="b.svg").truths
    assert shell("evaluate", "--horizon=5", "--n=2").startswith("Verdict: ")
    assert "one kind" in shell.refuses("evaluate", "--every=5", "--alpha=0.2")
    assert "lower it" in shell.refuses("evaluate", "--every=1h")
    assert "raise --every" in shell.refuses("evaluate", "--every=0.00001")


def test_the_step_model_is_a_baseline_whose_futures_are_kept(trained, monkeypatch):
    asked = []

    def predict(self, jobs, description=""):
        for _, video, request in jobs:
            asked.append(request)
            labels = np.full((request.sampling.n, video.frames), request.step_model, np.int16)
            if isinstance(request, FuturesRequest):
                yield labels
            else:
                edges = np.tile([request.at, request.at + request.horizon], (len(labels), 1))
                names = trained.record.classes.names
                yield Forecast(video.name, *request[1:3], names, labels[:, :1], edges, 0, True)

    monkeypatch.setattr(Predictor, "predict", predict)
    for recipe in {FuturesRecipe, type(trained.record.recipe)}:
        monkeypatch.setattr(recipe, "has_step_model", True)
        monkeypatch.setattr(recipe, "is_step_model_alone", lambda *_: False)
    for options in ({"every": 5}, {}):
        overall = antcli.evaluate(**options).overall
        briers = {row["model"]: row["value"] for row in overall if row["metric"] == "brier"}
        assert briers["step-model"] != briers[trained.name] == briers["repeat-last"]
        assert [r["value"] for r in overall if "unfamiliar" in r["metric"]] == [100] * len(options)
    asked.clear()
    antcli.evaluate()
    assert not asked
    page = antcli.report().read_text("utf-8")
    assert page.index("Verdict: ") < page.index("Scores in seconds") < page.index("α 0.2")
