"""A generated procedure whose branch probabilities and durations are known."""

import numpy as np

SECONDS_PER_ROW = 0.5
# Each step's median seconds, and the chance of each step that may follow it.
STEPS = {
    "prepare": (10, {"cut": 0.7, "drill": 0.3}),
    "cut": (14, {"sand": 0.5, "glue": 0.5}),
    "drill": (8, {"glue": 0.8, "clean": 0.2}),
    "sand": (9, {"clean": 1.0}),
    "glue": (12, {"clean": 0.6, "press": 0.4}),
    "press": (10, {"clean": 1.0}),
    "clean": (8, {}),
}
_SPREAD = 0.3  # of a duration's logarithm
_LOOKS = np.random.default_rng(0).normal(size=(len(STEPS), 32))


def pick(random, chances):
    return [*chances][np.searchsorted(np.cumsum([*chances.values()]), random.random())]


def draw(random, step="prepare", start=0.0, after=0.0):
    """Segments (label, start, end), from a step that began at `start` and lasts past `after`."""
    median, following = STEPS[step]
    while (end := start + median * random.lognormal(0, _SPREAD)) <= after:
        pass
    rest = draw(random, pick(random, following), end) if following else []
    return [(str(step), start, end), *rest]


def features(random, segments):
    """Noisy rows that show the step, and an offset that is each video's own."""
    times = np.arange(SECONDS_PER_ROW / 2, segments[-1][2], SECONDS_PER_ROW)
    steps = np.array([[*STEPS].index(label) for label, _, _ in segments])
    looks = _LOOKS[steps[np.searchsorted([end for _, _, end in segments], times)]]
    return (looks + random.normal(0, 0.7, looks.shape) + random.normal(0, 0.3, 32)).astype("f")


def _repeated(random, cycles):
    segments = draw(random)
    for _ in range(cycles - 1):
        segments += draw(random, start=segments[-1][2])
    return segments


def write_project(folder, videos, seed=0, cycles=1):
    """`features/` and `labels.csv`. Returns each video's segments. A cycle lasts about 45 s."""
    random = np.random.default_rng(seed)
    names = (f"v{number:03}" + "new" * seed for number in range(videos))
    timelines = {name: _repeated(random, cycles) for name in names}
    (folder / "features").mkdir(parents=True)
    lines = ["video,start,end,label"]
    for name, segments in timelines.items():
        np.save(folder / "features" / f"{name}.npy", rows := features(random, segments))
        ends = [round(end, 2) for _, _, end in segments[:-1]] + [len(rows) * SECONDS_PER_ROW]
        spans = zip(segments, [0, *ends], ends, strict=False)
        lines += [f"{name},{start},{end},{label}" for (label, _, _), start, end in spans]
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return timelines


def true_starts(segments, at, horizon, draws=2000):
    """Given all up to `at`: each step's starts (any,) among draws of the next `horizon` seconds."""
    random, starts = np.random.default_rng(0), {label: [] for label in STEPS}
    step, start, _ = next(segment for segment in segments if segment[2] > at)
    for label, begin, _ in (s for _ in range(draws) for s in draw(random, step, start, at)):
        if begin < at + horizon:
            starts[label].append(begin)
    return {label: np.array(times) for label, times in starts.items()}
