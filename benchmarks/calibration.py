"""How near forecasts come to the truth, on a process where that is known. Nothing is timed."""

import numpy as np

import antcli
from benchmarks import process

HORIZON, DRAWS = 30, 1000
_VISIBLE = 2  # seconds; a step that began later than this before a cut has hardly been seen


def measure(run, folder, futures, cuts=100, **options):
    """At a random cut of each of some new videos: the errors of the steps' probabilities, and the
    share of true starts that lie in their forecast's range."""
    random, errors, covered, starts = np.random.default_rng(0), [], 0, 0
    for video, segments in process.write_project(folder, cuts, seed=1).items():
        at = random.uniform(0, segments[-1][2] - 1)
        while any(0 <= at - start < _VISIBLE for _, start, _ in segments):
            at = random.uniform(0, segments[-1][2] - 1)
        file = folder / "features" / f"{video}.npy"
        found = antcli.sample(file, run=run, n=futures, at=at, horizon=HORIZON, **options)
        chances = {chance["action"]: chance for chance in found.summary()}
        for step, true in process.true_starts(segments, at, HORIZON, DRAWS).items():
            chance, ahead = chances[step], true[true > at]
            errors.append(abs(chance["probability"] - len(true) / DRAWS))
            starts += len(ahead)
            if chance["probability"]:
                covered += np.sum((chance["start_p10"] <= ahead) & (ahead <= chance["start_p90"]))
    return np.array(errors), covered / starts


def run(folder):
    for videos in (200, 40):
        process.write_project(project := folder / str(videos), videos)
        overrides = {"data.seconds_per_row": process.SECONDS_PER_ROW}
        trained = antcli.train(project=project, overrides=overrides)
        for futures in (25, 400):
            errors, covered = measure(trained, project / f"new{futures}", futures)
            print(
                f"{videos} videos, {futures} futures: probabilities are off by {errors.mean():.3f} "
                f"on average, {np.mean(errors <= 0.1):.0%} of them by 0.1 or less, and by "
                f"{errors.max():.2f} at most; the ranges cover {covered:.0%}",
                flush=True,
            )
