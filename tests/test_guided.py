"""The default recipe, trained on eight videos of a generated procedure."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import antcli
from antcli.core.timebase import TimeBase
from antcli.engine.models import load_model
from antcli.engine.predictor import Predictor
from antcli.methods.anticipation.guided.model import Situation
from antcli.steps.tracker import Tracker
from tests.test_train import same_weights

STEPS, RATE = {"open": 10, "fill": 6, "press": 8, "close": 6}, 2
LOOKS = dict(zip(STEPS, 2 + np.random.default_rng(0).normal(size=(4, 24)), strict=True))
QUICK = {"data.seconds_per_row": 1 / RATE, "train.updates": 40, "model.blocks": 1}


def film(seconds, seed=0):
    rows = np.array([LOOKS[step] for step in seconds for _ in range(round(RATE * seconds[step]))])
    return (rows + np.random.default_rng(seed).normal(0, 0.5, rows.shape)).astype(np.float32)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("guided"), np.random.default_rng(1)
    (root / "features").mkdir()
    lines = ["video,start,end,label,split"]
    for number in range(12):
        seconds = {step: round(usual * random.uniform(0.7, 1.3)) for step, usual in STEPS.items()}
        np.save(root / f"features/v{number}.npy", film(seconds, number))
        edges, split = np.cumsum([0, *seconds.values()]), "train" if number < 8 else "test"
        lines += [f"v{number},{edges[i]},{edges[i + 1]},{s},{split}" for i, s in enumerate(STEPS)]
    (root / "labels.csv").write_text("\n".join(lines))
    return antcli.train(overrides=QUICK, project=root)


def forecast(run, rows, **options):
    np.save("new.npy", rows)
    return antcli.sample("new.npy", run=run, **options)


def by_action(run, rows):
    return {row["action"]: row for row in forecast(run, rows).summary()}


def test_it_says_what_is_under_way_and_what_comes_next(trained):
    rows = by_action(trained, film({"open": 10, "fill": 3}))
    assert rows["fill"]["now"] > 0.9
    assert rows["press"]["next"] > 0.8
    assert rows["press"]["start_median"] == pytest.approx(16, abs=1.5)
    assert not rows["fill"]["unfamiliar"]


def test_a_skipped_step_is_not_drawn_as_done_nor_a_stalled_one_as_progress(trained):
    (found,) = forecast(trained, film({"open": 10, "press": 5})).forecasts
    starts = [[s.label for s in future[:2]] for future in found.futures()]
    assert np.mean([start == ["open", "press"] for start in starts]) > 0.9
    assert by_action(trained, film({"open": 10, "press": 5}))["close"]["next"] > 0.6
    assert by_action(trained, film({"open": 10, "fill": 30}))["fill"]["now"] > 0.6


@pytest.mark.parametrize("kind", ["zero", "frozen", "unrelated"])
def test_unfamiliar_rows_are_flagged_and_get_no_confident_forecast(trained, kind):
    start = film({"open": 5})
    odd = {"zero": 0 * start, "frozen": start[-1:].repeat(10, 0), "unrelated": start[:, ::-1] * 2}
    for rows in (odd[kind], np.vstack([start, odd[kind]])):
        found = by_action(trained, rows).values()
        assert all(row["unfamiliar"] for row in found)
        assert max(row["now"] for row in found) < 0.7


def test_eight_videos_beat_the_blind_that_is_not_told_the_length(trained):
    rows = antcli.evaluate(trained, every=3, horizon=6).rows
    brier = {r["model"]: r["value"] for r in rows if (r["metric"], r["split"]) == ("brier", "mean")}
    assert brier["manta"] < brier["blind"] - 0.05
    assert brier["manta"] < brier["step-model"] + 0.01


def test_the_run_also_gives_the_timeline(trained):
    np.save("new.npy", film(STEPS))
    found = antcli.localize("new.npy", run=trained).detections["new"]
    assert [(d.label, round(d.start)) for d in found] == [*zip(STEPS, (0, 10, 16, 24), strict=True)]


def test_live_output_is_the_same_to_the_bit_however_rows_arrive(trained):
    model, rows = load_model(trained.model_path(1), torch.device("cpu")), film(STEPS)
    base = TimeBase(1 / RATE, 1 / RATE)
    whole, single = Tracker(model.steps, base), Tracker(model.steps, base)
    found = np.concatenate([single.push(row[None]).now for row in rows])
    np.testing.assert_array_equal(found, whole.push(rows).now)
    assert single.timeline == whole.timeline


def test_without_a_correction_the_denoiser_samples_the_step_model(trained):
    model, random = load_model(trained.model_path(1), torch.device("cpu")), np.random.default_rng(0)
    model.denoiser.gain.data.zero_()
    proposals = np.repeat([0, 0, 0, 1], model.recipe.data.rows).reshape(4, -1).astype(np.int16)
    situation = Situation.of(np.zeros((0, 4), np.float32), proposals)
    weights = np.mean([model.denoiser.sample(situation, 10, random) for _ in range(20)], axis=0)
    np.testing.assert_allclose(weights, 0.25, atol=0.06)


def test_a_lost_model_is_rebuilt_from_the_checkpoints_and_a_run_can_be_tuned(trained):
    options = {"overrides": QUICK | {"train.updates": 10}, "data": trained.data}
    first, second = antcli.train(name="a", **options), antcli.train(name="b", **options)
    second.model_path(1).unlink()
    second.checkpoint_path(1).unlink()  # as if it was stopped after the recogniser
    second.saved_with(finished=None)
    assert same_weights(first, antcli.train(name="b", resume=True, **options))

    text = (trained.data / "labels.csv").read_text().replace("close", "cap")
    Path("other.csv").write_text(text)
    tuned = antcli.train(init=trained, labels="other.csv", **options)
    assert by_action(tuned, film({"open": 10, "fill": 6, "press": 4}))["cap"]["next"] > 0.8


def test_manta_fast_uses_the_length_that_the_protocol_gives_away():
    """Short videos go on with one step and long ones with another, after the same beginning."""
    names, random = [f"v{number}" for number in range(24)], np.random.default_rng(0)
    for folder in ("groundTruth", "splits"):
        Path(folder).mkdir()
    Path("mapping.txt").write_text("0 start\n1 brief\n2 slow\n")
    for number, name in enumerate(names):
        rest = ["brief"] * 60 if number % 2 else ["slow"] * 200
        Path(f"groundTruth/{name}.txt").write_text(
            "\n".join(["start"] * random.integers(75, 85) + rest)
        )
    Path("splits/train.split1.bundle").write_text("\n".join(names[4:]))
    Path("splits/test.split1.bundle").write_text("\n".join(names[:4]))
    antcli.train("manta-fast", overrides={"data.observe": "labels", "train.updates": 10})
    futures = antcli.sample(alpha=0.2).futures(0.2)
    for number, name in enumerate(names[:4]):
        assert (futures[name][:, -1] == (1 if number % 2 else 2)).mean() > 0.85
    timed = antcli.sample(alpha=0.2, overrides={"data.seconds_per_row": 1 / 15})
    np.testing.assert_equal(dict(timed.futures(0.2)), dict(futures))


def test_a_rate_that_is_given_after_training_changes_no_alert():
    for folder in ("groundTruth", "splits", "features"):
        Path(folder).mkdir()
    Path("mapping.txt").write_text("".join(f"{i} {step}\n" for i, step in enumerate(STEPS)))
    for number in range(5):
        np.save(f"features/v{number}.npy", film(STEPS, number).T)
        lines = (f"{step}\n" * RATE * seconds for step, seconds in STEPS.items())
        Path(f"groundTruth/v{number}.txt").write_text("".join(lines))
    Path("splits/train.split1.bundle").write_text("v0\nv1\nv2\nv3")
    Path("splits/test.split1.bundle").write_text("v4")
    Path("mistakes.csv").write_text("video,label,kind\nv0,fill,skipped\n")
    antcli.train("steps", overrides={"train.updates": 30})
    rows = antcli.evaluate(mistakes="mistakes.csv", overrides={"data.seconds_per_row": 10}).rows
    assert {row["value"] for row in rows if row["metric"] == "alerts"} == {0}


def test_eight_videos_are_enough_to_report_a_skipped_step(trained):
    alerts = []
    for seconds in (STEPS, {"open": 10, "press": 8, "close": 6}):
        np.save("new.npy", film(seconds))
        events = antcli.watch("new.npy", run=trained, every=100)
        alerts.append([(e["kind"], e["action"]) for e in events if e["event"] == "alert"])
    assert alerts == [[], [("skipped", "fill")]]


def test_futures_from_a_fraction_go_on_past_a_short_horizon(trained):
    short = QUICK | {"train.updates": 10, "data.horizon": 2}
    run = antcli.train(data=trained.data, overrides=short)
    np.save("new.npy", film(STEPS))
    futures = antcli.sample("new.npy", run=run, alpha=0.2).futures(0.2)["new"]
    assert (futures[:, -1] == run.record.classes.position("press")).mean() > 0.5


def test_many_cuts_of_a_long_video_do_not_each_keep_its_whole_past(trained):
    rows = np.vstack([film(STEPS, seed) for seed in range(30)])
    *earlier, last = forecast(trained, rows, every=100).forecasts
    assert max(each.observed for each in earlier) < 30
    assert (last.futures()[0][0].start, len(last.futures()[0]) >= 120) == (0, True)
    assert max(s.end - s.start for s in earlier[-1].futures()[0] if s.end < 800) < 15
    assert earlier[-1].chances() == forecast(trained, rows, at=800).summary()


def test_a_tuned_run_keeps_the_rows_that_it_was_trained_on(trained):
    Path("slow.csv").write_text(
        "video,start,end,label,split\n"
        + "".join(f"v{n},0,12,open,train\nv{n},12,24,fill,train\n" for n in range(3))
    )
    options = {"data": trained.data, "labels": "slow.csv"}
    tuned = antcli.train(init=trained, overrides={"train.updates": 10}, **options)
    model = load_model(tuned.model_path(1), torch.device("cpu"))
    assert float(model.steps.row_duration) == pytest.approx(12 / 20)


def test_rows_that_span_each_stated_duration_are_followed_in_seconds():
    Path("features").mkdir()
    database = {}
    for number, pace in enumerate([20, 28, 14, 24, 17, 21]):
        np.save(f"features/v{number}.npy", film(STEPS, number))
        edges = (pace * np.cumsum([0, *STEPS.values()])).tolist()
        steps = [{"label": s, "segment": edges[i : i + 2]} for i, s in enumerate(STEPS)]
        subset = "test" if number == 5 else "train"
        database[f"v{number}"] = {"duration": edges[-1], "subset": subset, "annotations": steps}
    Path("steps.json").write_text(json.dumps({"database": database}))
    run = antcli.train(labels="steps.json", overrides={"train.updates": 10, "model.blocks": 1})
    found = antcli.localize(run=run).detections["v5"]
    assert [d.label for d in found] == [*STEPS]
    assert [d.start for d in found] == pytest.approx([0, 210, 336, 504], abs=11)
    futures = antcli.sample(alpha=0.2).futures(0.2)["v5"]
    assert (futures[:, -1] == run.record.classes.position("press")).mean() > 0.5


def test_no_step_is_said_to_have_begun_while_nothing_is_seen(trained):
    watcher = antcli.watch(run=trained, every=100)
    watcher.push_rows(film({"open": 8}))
    assert [each["event"] for each in watcher.skip(18)] == ["gap", "resume"]
    events = watcher.push_rows(film({"close": 4})) + watcher.finish()
    assert [(each["event"], each["action"]) for each in events] == [("step", "close")]


def test_watching_passes_over_a_newer_run_that_cannot_follow(trained):
    options = {"overrides": QUICK | {"train.updates": 10}, "data": trained.data}
    antcli.train(**options)
    antcli.train("manta-fast", **options)
    assert "forecast" in {each["event"] for each in antcli.watch().push_rows(film({"open": 3}))}


def test_rows_of_the_usual_size_in_another_direction_are_unfamiliar(trained):
    rows = film(STEPS)
    mean, deviation = rows.mean(0), rows.std(0)
    scrambled = mean + deviation * ((rows - mean) / deviation)[:, ::-1]
    assert by_action(trained, scrambled[:30].astype(np.float32))["open"]["unfamiliar"]


def test_alerts_are_scored_for_a_run_that_observes_labels(trained):
    lines = (trained.data / "labels.csv").read_text().splitlines()
    lines = [line.replace("fill", "open") if line.startswith("v11,") else line for line in lines]
    Path("labels.csv").write_text("\n".join(lines))
    Path("mistakes.csv").write_text("video,label,kind\nv11,fill,skipped\n")
    overrides = QUICK | {"data.observe": "labels", "train.updates": 10}
    run = antcli.train(data=trained.data, labels="labels.csv", overrides=overrides)
    scores = antcli.evaluate(run, mistakes="mistakes.csv").to_frame()
    assert set(scores.query("kind == 'skipped' and metric == 'f1'")["value"]) == {100}


@pytest.mark.parametrize("options", [{"n": 6}, {"every": 10}])
def test_a_step_model_that_is_the_whole_model_is_drawn_once(trained, monkeypatch, options):
    assert not load_model(trained.model_path(1), torch.device("cpu")).network_share
    asked, predict = [], Predictor.predict

    def counted(self, jobs, description):
        asked.append(jobs[0].request.step_model)
        return predict(self, jobs, description)

    monkeypatch.setattr(Predictor, "predict", counted)
    once = antcli.evaluate(trained, **options).rows
    monkeypatch.setattr(type(trained.record.recipe), "is_step_model_alone", lambda *_: False)
    assert asked == [False]
    assert antcli.evaluate(trained, **options).rows == once
    assert asked[-1]
