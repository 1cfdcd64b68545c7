import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import antcli
from antcli.metrics.grounding import TIOUS, highlight_scores, moment_scores

LEVELS = {"fair": "Fair", "good": "Good", "very_good": "VeryGood"}


@pytest.mark.parametrize(
    ("name", "truth"), [("eatr_val", "val_annotations"), ("edge", "edge_annotations")]
)
def test_every_official_value_is_reproduced(real_data, name, truth):
    folder = real_data / "qvhighlights"
    official = json.loads((folder / f"{name}_metrics.json").read_text())
    rows = antcli.evaluate(
        predictions=folder / f"{name}_preds.jsonl", truth=folder / f"{truth}.jsonl"
    ).rows
    ours = {}
    for row in (row for row in rows if row["metric"] != "mean_iou"):
        value = float(f"{row['value']:.2f}")
        if "level" in row:
            key = {"hit1": "HL-Hit1", "highlight_map": "HL-mAP"}[row["metric"]]
            ours.setdefault(f"HL-min-{LEVELS[row['level']]}", {})[key] = value
        else:
            group = ours.setdefault(row["bucket"], {"MR-R1": {}, "MR-mAP": {}})
            key = "MR-R1" if row["metric"] == "r1" else "MR-mAP"
            group[key][str(row.get("tiou", "average"))] = value
    del official["brief"]  # which repeats some of the others
    assert ours == official


def iou(first, second):
    shared = max(0, min(first[1], second[1]) - max(first[0], second[0]))
    return shared / (first[1] - first[0] + second[1] - second[0] - shared)


def plain_ap(truth, found, threshold):
    free, hits = list(range(len(truth))), []
    for window in sorted(found[:10], key=lambda window: -window[2]):
        best = max(free, key=lambda i: (iou(window, truth[i]), i), default=None)
        hits.append(best is not None and iou(window, truth[best]) >= threshold)
        if hits[-1]:
            free.remove(best)
    precision = [sum(hits[: rank + 1]) / (rank + 1) for rank in range(len(hits))]
    return sum(max(precision[rank:]) for rank, hit in enumerate(hits) if hit) / len(truth)


windows = st.tuples(st.integers(0, 8), st.integers(1, 8)).map(lambda w: (w[0], w[0] + w[1]))
scored = st.tuples(windows, st.integers(0, 3)).map(lambda pair: (*pair[0], pair[1]))


@given(
    st.lists(st.tuples(st.lists(windows, min_size=1), st.lists(scored, max_size=13)), min_size=1)
)
def test_moments_match_a_one_by_one_implementation(queries):
    truth = [np.array(true, float) for true, _ in queries]
    found = [np.array(own, float).reshape(-1, 3) for _, own in queries]
    scores = moment_scores(truth, found, TIOUS)
    assert scores.keys() == {"full", "short"}
    for index, threshold in enumerate(TIOUS):
        ap = [plain_ap(true, own, threshold) for true, own in queries]
        r1 = [any(iou(w, t) >= threshold for w in own[:1] for t in true) for true, own in queries]
        assert scores["full"].map[index] == pytest.approx(np.mean(ap))
        assert scores["full"].r1[index] == pytest.approx(np.mean(r1))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=20))
def test_the_true_grades_are_a_perfect_highlight(grades):
    truth = np.array(grades, float)
    scores = highlight_scores([np.column_stack([truth] * 3)], [truth])
    for level, least in {"fair": 2, "good": 3, "very_good": 4}.items():
        assert scores[level] == (max(grades) >= least,) * 2


def write_lines(name, lines):
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))


TRUE = {"qid": 1, "query": "a", "vid": "v", "duration": 20, "relevant_windows": [[10, 25]]}
FOUND = {"qid": 1, "pred_relevant_windows": [[10, 20, 1]]}


def test_a_late_end_is_clamped_and_an_id_may_be_text(shell):
    write_lines("truth.jsonl", [TRUE])
    write_lines("found.jsonl", [FOUND | {"qid": "1"}])
    out = shell("evaluate", "--predictions=found.jsonl", "--truth=truth.jsonl", "--format=json")
    assert {row["value"] for row in json.loads(out)} == {100}
    assert "clamped" in shell.stderr


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        ([TRUE], [FOUND | {"qid": 2}], "found.jsonl lacks qid 1"),
        ([TRUE], [FOUND, FOUND | {"qid": 2}], "truth.jsonl lacks qid 2"),
        ([TRUE], [FOUND, FOUND], "repeats the qid"),
        ([TRUE], [{"qid": 1}], "nothing that"),
        ([TRUE], [FOUND | {"pred_relevant_windows": [[1, 2]]}], "line 1 is not"),
        ([TRUE, TRUE | {"qid": 2}], [FOUND, {"qid": 2}], "for all or none"),
        ([TRUE | {"query": " "}], [FOUND], "empty query"),
        ([TRUE | {"relevant_windows": [[20, 25]]}], [FOUND], "outside v"),
        ([TRUE | {"relevant_windows": [[5, 2]]}], [FOUND], "end after that"),
        ([TRUE | {"relevant_clip_ids": [10], "saliency_scores": [[1]]}], [FOUND], "do not fit"),
    ],
)
def test_bad_files(shell, truth, found, expected):
    write_lines("truth.jsonl", truth)
    write_lines("found.jsonl", found)
    assert expected in shell.refuses("evaluate", "--predictions=found.jsonl", "--truth=truth.jsonl")
