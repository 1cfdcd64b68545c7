import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import antcli
from antcli.core.segments import Detection, Segment
from antcli.metrics.detection import average_precisions


def one_by_one(truth, predictions, threshold):
    """The official rules as they are written down, for one class."""
    ranked = sorted(
        ((v, d) for v in predictions for d in predictions[v]), key=lambda p: -p[1].score
    )
    claimed, hits = set(), []
    for video, found in ranked:
        options = []
        for index, true in enumerate(truth.get(video, [])):
            shared = max(0, min(true.end, found.end) - max(true.start, found.start))
            tiou = shared and shared / (true.end - true.start + found.end - found.start - shared)
            if tiou >= threshold and (video, index) not in claimed:
                options.append((tiou, index))
        hits.append(bool(options))
        if options:
            claimed.add((video, max(options)[1]))
    precision = [sum(hits[: rank + 1]) / (rank + 1) for rank in range(len(hits))]
    total = sum(max(precision[rank:]) for rank, hit in enumerate(hits) if hit)
    return total / sum(map(len, truth.values()))


TIMES = st.integers(0, 8).map(float)  # few values, so that ties are common
VIDEOS = st.sampled_from("abc")


@given(
    st.dictionaries(
        VIDEOS, st.lists(st.builds(Segment, st.just("x"), TIMES, TIMES), min_size=1), min_size=1
    ),
    st.dictionaries(VIDEOS, st.lists(st.builds(Detection, st.just("x"), TIMES, TIMES, TIMES))),
)
def test_ap_matches_the_written_rules(truth, predictions):
    tious = (0.1, 0.25, 0.5, 1.0)
    expected = [one_by_one(truth, predictions, tiou) for tiou in tious]
    np.testing.assert_allclose(average_precisions(truth, predictions, tious)["x"], expected)


@pytest.mark.parametrize("case", ["stpn", "edge_cases"])
def test_the_official_values(real_data, case):
    folder = real_data / "thumos14" / case
    golden = json.loads((folder / "golden.json").read_text())
    options = {"predictions": folder / "predictions.json", "truth": folder, "tiou": golden["tiou"]}
    rows = antcli.evaluate(**options, per_class=True).rows
    found = [row["value"] / 100 for row in rows if row["metric"] in ("map", "average_map")]
    expected = golden["deterministic_ties"]
    np.testing.assert_allclose(found, [*expected["mAP"], expected["average"]], atol=1e-6)
    for label, official in golden["official"]["ap_per_class"].items():
        assert [r["value"] / 100 for r in rows if r.get("label") == label][-1] == pytest.approx(
            official[-1], abs=1e-6
        )


@pytest.fixture
def scored(shell):
    """Scores the given results against one true segment, which is written in strings."""
    video = {"subset": "Testing", "annotations": [{"label": "a", "segment": ["1.0", "1.9"]}]}
    Path("ground_truth.json").write_text(json.dumps({"database": {"v": video}}))

    def evaluate(results, *options, run=shell):
        Path("p.json").write_text(
            results if isinstance(results, str) else json.dumps({"results": results})
        )
        return run("evaluate", "--predictions", "p.json", *options)

    return evaluate


def hit(label="a", segment=(1.0, 1.9), score=1):
    return [{"label": label, "segment": segment, "score": score}]


@pytest.mark.parametrize(
    ("results", "value", "note"),
    [
        ({"v": hit(segment=("1", "1.9"), score="3")}, "100.0", "in seconds"),
        ({"v": hit("b", score=2) + hit()}, "100.0", "which are ignored: b"),
        ({"v": hit(), "w": hit(score=2)}, "50.0", "count as false: w"),
        ({"v_v.mp4": hit()}, "100.0", "1 detections"),
        ({"v": []}, "0.0", "videos with no detection: v"),
        ({}, "0.0", "0 detections"),
    ],
)
def test_odd_results_get_the_official_score_and_a_note(scored, results, value, note):
    text = scored(results)
    assert text.splitlines()[3].split()[-1] == value
    assert note in text


@pytest.mark.parametrize(
    ("results", "options", "expected"),
    [
        ("", [], "p.json is not ActivityNet results"),
        ('{"database": {}}', [], "at results"),
        ({"v": hit(segment=("0:01", 2))}, [], "results/v/0/segment/0"),
        ({"v": hit(score=float("nan"))}, [], "finite"),
        ({"w": hit()}, [], "such as 'w'"),
        ({}, ["--subset", "val"], "matches no labelled video"),
        ({}, ["--tiou", "50"], "--tiou 50"),
        ({}, ["--alpha", "0.2"], "leave out --alpha"),
        ({}, ["--protocol", "matlab"], "seconds or grid"),
    ],
)
def test_bad_results(scored, shell, results, options, expected):
    assert expected in scored(results, *options, run=shell.refuses)


def test_the_grid_protocol_rounds_the_truth_and_spares_ambiguous_spans(shell):
    Path("a_test.txt").write_text("v  1.0 1.9\r\n")
    Path("Ambiguous_test.txt").write_text("v  5 7\n")
    results = {"v": hit(segment=(1.28, 1.92)) + hit(segment=(6, 9), score=2)}
    Path("p.json").write_text(json.dumps({"results": results}))
    for protocol, expected in {"seconds": [50, 0], "grid": [100, 100]}.items():
        result = antcli.evaluate(predictions="p.json", tiou=(0.5, 0.9), protocol=protocol)
        assert [row["value"] for row in result.rows[:2]] == expected
    assert "rounded to rows of 0.64 s" in result.notes[-1]
