"""Alerts, on a generated procedure whose mistakes are known."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
import torch

import antcli
from antcli.core.alerts import Alert
from antcli.core.errors import AntcliError
from antcli.core.timebase import TimeBase
from antcli.data.annotations import LabelOptions
from antcli.data.formats.mistakes import read_mistakes
from antcli.engine.models import load_model
from antcli.metrics.mistakes import Mistake, alert_scores, tally
from antcli.steps.alerts.cycle import Cycles, Done
from antcli.steps.alerts.monitor import Monitor
from antcli.steps.alerts.norm_fitting import fit_norm
from antcli.steps.step_model import Procedure
from antcli.steps.tracker import Tracker
from tests.procedures import STEPS, cycle, features, write_project


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Three of its thirty training videos hold a mistake that nothing marks."""
    folder, random = tmp_path_factory.mktemp("alerts"), np.random.default_rng(0)
    videos = {f"clean{index}": cycle(random) for index in range(27)}
    videos |= {"a": cycle(random, skip="wash"), "b": cycle(random, skip="plate")}
    videos |= {"c": cycle(random, stall="peel"), "test_clean": cycle(random)}
    videos |= {
        "test_skip": cycle(random, skip="peel"),
        "test_slow": [*cycle(random)[:5], ("fry", 150), *cycle(random)[6:]],
    }
    write_project(folder, random, videos)
    overrides = {"data.seconds_per_row": 1, "train.updates": 150}
    return folder, antcli.train("steps", data=folder, project=folder, overrides=overrides)


@pytest.fixture(scope="module")
def watch(trained):
    _, run = trained
    model = load_model(run.model_path(1), torch.device("cpu"))

    def alerts_of(*parts, false_alarms=0.02):
        """Each part is feature rows, or the number of rows in a gap."""
        tracker = Tracker(model, TimeBase(1, 1, 0))
        monitor, alerts = Monitor(model, tracker, run.record.classes.names, false_alarms), []
        for part in parts:
            tracked = tracker.skip(part) if isinstance(part, int) else [tracker.push(part)]
            alerts += monitor.follow(*tracked)
        return alerts + monitor.finish()

    return alerts_of


@pytest.fixture
def random():
    return np.random.default_rng(1)


def said(alerts):
    return [(alert.kind, alert.action) for alert in alerts]


@pytest.mark.parametrize(("kind", "mistake"), [("skipped", "skip"), ("overdue", "stall")])
def test_nine_in_ten_mistakes_are_reported_once(watch, random, kind, mistake):
    counts = Counter(
        said(watch(features(random, cycle(random, **{mistake: step})))).count((kind, step))
        for step in STEPS * 5
    )
    assert counts[1] >= 36
    assert max(counts) == 1


def test_clean_recordings_get_few_alerts_unless_more_are_allowed(watch, random):
    recordings = [features(random, cycle(random)) for _ in range(60)]
    strict, loose = (sum(len(watch(r, false_alarms=x)) for r in recordings) for x in (0.02, 2))
    assert strict <= 3 < loose


def test_a_skip_is_said_while_the_work_goes_on(watch, random):
    segments = cycle(random, skip="wash")
    [alert] = watch(features(random, segments))
    assert alert.message == "The step 'wash' was skipped; it should have come before 'peel'."
    assert alert.at < sum(rows for _, rows in segments[:4])


def test_steps_that_change_places_are_not_skipped(watch, random):
    first, second, third, *rest = cycle(random)
    alerts = watch(features(random, [first, third, second, *rest]))
    assert sorted(alert.message for alert in alerts) == [
        "The step 'peel' came too early; it usually comes after 'wash'.",
        "The step 'wash' came too late; it usually comes before 'peel'.",
    ]


def test_each_cycle_starts_afresh_however_the_rows_are_divided(watch, random):
    cycles = [cycle(random, skip=step) for step in (None, "wash", None, "wash")]
    rows = features(random, [segment for each in cycles for segment in each])
    alerts = watch(rows)
    assert said(alerts) == [("skipped", "wash")] * 2
    assert watch(*np.split(rows, np.sort(random.integers(len(rows), size=200)))) == alerts


@pytest.mark.parametrize("part", [slice(4), slice(4, None), slice(0)])
def test_a_recording_of_part_of_the_work_raises_nothing(watch, random, part):
    rows = features(random, cycle(random)[part] or [("fetch", 0)])
    assert watch(rows) == []


@pytest.mark.parametrize("hidden", range(8))
def test_what_was_not_seen_was_not_skipped(watch, random, hidden):
    segments = cycle(random) + cycle(random)
    start = sum(rows for _, rows in segments[:hidden])
    before, lost, after = np.split(features(random, segments), [start, start + segments[hidden][1]])
    assert watch(before, len(lost), after) == []
    assert said(watch(before, 0 * lost, after)) == [("unfamiliar", None)]
    kinds = [alert.kind for alert in watch(before, lost + 20, after)]
    assert (kinds.count("unfamiliar"), kinds.count("skipped")) == (1, 0)


def test_a_skip_after_a_gap_is_still_reported(watch, random):
    rows = features(random, cycle(random, skip="plate"))
    assert said(watch(rows[:10], 25, rows[35:])) == [("skipped", "plate")]


def judged(training, steps):
    procedures = [Procedure(np.array(own), np.ones(len(own))) for own in training]
    cycles = Cycles(fit_norm(procedures, 12, -1))
    found = [each for step in steps for each in cycles.add(Done(step))] + cycles.finish()
    return sorted({(e.occasion, e.kind, e.step) for e in found if e.score > 1})


@pytest.mark.parametrize("repeats", [1, 4])
def test_recipes_optional_steps_and_cycles_come_from_the_labels(repeats):
    soup, salad = [0, 1, 2, 3, 4, 5], [0, 6, 7, 8, 9, 10]
    training = [own * repeats for own in (soup, [0, 1, 2, 11, 3, 4, 5], salad)] * 12
    assert judged(training, soup + salad + soup + soup) == []
    assert judged(training, [*soup, 0, 6, 8, 9, 10, *soup]) == [(2, "skipped", 7)]
    assert judged(training, [0, 1, 2, 3, 4, *soup]) == [(1, "skipped", 5)]
    assert judged(training, [0, 2, 3, 4, 5, *soup]) == [(1, "skipped", 1)]
    assert judged(training, [0, 1, 2, 3, 4, 0, 5]) == []


def test_an_alert_finds_one_mistake_of_its_kind_and_step_once_that_has_begun():
    mistakes = [Mistake("skipped", "a"), Mistake("overdue", "b", 50), Mistake(None, "c")]
    raised = [(9, "skipped", "a"), (20, "skipped", "a"), (30, "overdue", "b"), (60, "overdue", "a")]
    alerts, kinds = [Alert(*each, "") for each in raised], ("skipped", "overdue")
    tallies = [tally(alerts, mistakes, kinds, 1800), tally(alerts[:1], [], kinds, 5400)]
    assert alert_scores(tallies) == {
        "mistakes": 2,
        "alerts": 5,
        "recall": 50,
        "precision": 20,
        "f1": pytest.approx(200 / 7),
        "false_alarms_per_hour": 2,
        "alerts_per_clean_recording": 1,
    }


def test_a_table_of_mistakes_is_read_as_people_write_it(tmp_path):
    (path := tmp_path / "m.csv").write_text(
        "Mistakes\n\nFile;Step;Error type;Start;End\nA.mp4;Peel;Missing step;;\n"
        "a;fry;out of order;1:30;2:00\nb;fry;burnt;;\n"
    )
    assert read_mistakes(path, "ab", STEPS, LabelOptions()) == (
        {"a": [("skipped", "peel", 0), ("out_of_order", "fry", 90)], "b": [(None, "fry", 0)]},
        ["burnt"],
    )
    with pytest.raises(AntcliError, match="names only videos that have no labels"):
        read_mistakes(path, "c", STEPS, LabelOptions())


def test_evaluate_scores_the_alerts_of_the_held_out_videos(trained, shell, monkeypatch):
    folder, _ = trained
    monkeypatch.chdir(folder)
    rows = [("video", "label", "kind"), ("test_skip", "peel", "skipped")]
    rows += [("test_slow", "fry", "overdue"), ("test_slow", "wash", "overdue")]
    with (folder / "known.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    result = antcli.evaluate(mistakes="known.csv")
    scores = {(r["kind"], r["metric"]): r["value"] for r in result.rows if r["split"] == "mean"}
    assert (scores["skipped", "f1"], scores["overdue", "recall"]) == (100, 50)
    assert scores["all", "false_alarms_per_hour"] == 0
    arguments = "evaluate", "--mistakes", "known.csv"
    assert json.loads(shell(*arguments, "--format", "json")) == result.rows
    assert "66.7" in shell(*arguments)
    assert "above 0" in shell.refuses(*arguments, "--false-alarms", "0")
    assert "add --mistakes" in shell.refuses("evaluate", "--false-alarms", "1")
