"""Every command on a usual input and on ten times that, from the shell and from Python."""

import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np

import antcli
from antcli.core.progress import silenced
from benchmarks import process
from benchmarks.measure import command, real_data, report, seconds
from tests.builders import write_video

_ROWS = {"data.seconds_per_row": process.SECONDS_PER_ROW}
_ONCE = _ROWS | {"train.epochs": 1}


def _call(name, *arguments, **options):
    """Return one job as the words of a command, and as a call of the Python API."""
    words = [name, *arguments]
    for key, value in options.items():
        if key == "overrides":
            words += [f"--set={each}={its}" for each, its in value.items()]
        else:
            words.append(f"--{key}={value}")

    def function():
        result = getattr(antcli, name)(*arguments, **options)
        return list(result) if name == "watch" else result

    return words, function


def _short(folder, videos):
    process.write_project(folder, videos)


def _of_minutes(folder, videos):
    process.write_project(folder, videos, cycles=4)
    (folder / "mistakes.csv").write_text("video,label,kind\nv000,sand,skipped\n")


def _long(folder, minutes):
    _short(folder, 20)
    antcli.train(data=folder, project=folder, overrides=_ONCE)
    rows = np.vstack([*map(np.load, sorted((folder / "features").iterdir()))])
    np.save(folder / "long.npy", np.resize(rows, (120 * minutes, rows.shape[1])))


def _library(folder, videos):
    (folder / "features").mkdir(parents=True)
    for number in range(videos):
        rows = np.random.default_rng(number).standard_normal((300, 512), np.float32)
        np.save(folder / "features" / f"{number}.npy", rows)
    # This encodes the bank and the sentence. The part `start_up` times a new sentence.
    antcli.search("he sits down", folder / "features" / "0.npy", preset="clip", fps=1)


def _filmed(folder, videos):
    for number in range(videos):
        write_video(folder / "videos" / f"{number}.mp4", range(100), fps=10)


# How to make an input, its usual size and unit, and the jobs to run on it in turn.
_JOBS = (
    (
        *(_of_minutes, 36, "videos of 3 minutes"),
        _call("labels"),
        _call("check", overrides=_ROWS),
        _call("train", "steps", overrides=_ROWS),
        _call("localize"),
        _call("evaluate"),
        _call("evaluate", mistakes="mistakes.csv"),
        _call("train", "manta", overrides=_ROWS),
        _call("sample"),
        _call("evaluate"),
        _call("evaluate", every="30s", horizon="30s"),
        _call("report"),
    ),
    (
        *(_long, 60, "minutes"),
        _call("sample", "long.npy"),
        _call("sample", "long.npy", every="5min"),
        _call("localize", "long.npy"),
        _call("watch", "long.npy", every="1min"),
    ),
    (_library, 36, "videos of 5 minutes", _call("search", "he sits down", preset="clip", fps=1)),
    (_filmed, 5, "clips of 10 s", _call("extract", "videos", preset="motion")),
    (
        *(_short, 25, "videos of 45 s, one epoch"),
        _call("train", "manta-fast-direct", overrides=_ONCE),
        _call("sample", n=5, alpha=0.3),
        _call("train", "facnet", overrides=_ONCE),
        _call("localize"),
        _call("train", "eatr", overrides=_ONCE),
        _call("evaluate"),
    ),
)


def _read_features():
    """The baseline: no job that looks at the features can be quicker than reading them."""
    return [np.load(file).sum() for file in Path().rglob("*.npy")]


def _in_python(function, project):
    with chdir(project), silenced():
        return seconds(function, repeats=1, warm=False)


def _line(what, shell, python, megabytes=""):
    cells = (f"{a:6.2f} s {b:6.2f} s" for a, b in (shell, python)) if shell else ()
    cells = cells or ("", f"{python[0]:6.3f} s {python[1]:6.3f} s")
    print(f"{what:44.44}", *(f"{cell:19}" for cell in cells), megabytes, sep=" | ", flush=True)


def run(folder):
    print(f"{'':44} | {'command: usual, ×10':19} | {'Python: usual, ×10':19} | peak at ×10")
    for number, (make, usual, unit, *jobs) in enumerate(_JOBS):
        print(f"{usual} and {10 * usual} {unit}")
        projects = [folder / f"{number}-{size}" for size in (usual, 10 * usual)]
        for project, size in zip(projects, (usual, 10 * usual), strict=True):
            with silenced():
                make(project, size)
        # Python works on copies, where it finds none of the commands' results.
        copies = [shutil.copytree(project, f"{project}-python") for project in projects]
        if make is not _filmed:
            _line("  baseline: np.load", (), [_in_python(_read_features, c) for c in copies])
        for words, function in jobs:
            shell, peaks = zip(*(command("antcli", *words, cwd=p) for p in projects), strict=True)
            python = [_in_python(function, copy) for copy in copies]
            what = shlex.join(word for word in words if not word.startswith("--set"))
            _line(f"  {what}", shell, python, f"{peaks[1]:.0f} MB")
    if data := real_data():
        _breakfast(folder, data / "breakfast")


def _breakfast(folder, data):
    """Real procedures, with 48 kinds of step, where following the videos is most of the work."""
    options = "--data", data, "--split=1", "--set=data.observe=labels", "--set=train.updates=50"
    for words in (("train", "manta-fast", *options), ("evaluate",)):
        cost = command("antcli", *words, cwd=folder)
        report(f"{words[0]}, Breakfast's first fold", cost.seconds, note=f"{cost.megabytes:.0f} MB")
