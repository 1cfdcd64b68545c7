"""`antcli sample`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.core.timebase import TimeBase
from antcli.data.benchmark import Benchmark, features_folder, read_labels
from antcli.data.features import FeatureFile
from antcli.data.futures import FuturesFile, write_futures
from antcli.data.label_rows import LabelRows
from antcli.data.videos import Video
from antcli.engine.runs import Run, open_run
from antcli.methods.anticipation.baselines import label_at_cut
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.metrics.anticipation import consensus, frame_at
from antcli.workflows.anticipation.stored_futures import (
    Draw,
    Stored,
    Wanted,
    held_out_videos,
    run_benchmark,
    stored_futures,
)
from antcli.workflows.arguments import Paths, Shares, as_paths, as_shares
from antcli.workflows.inputs import feature_files, label_files


@dataclass(frozen=True)
class Samples:
    """Futures that are stored in a run's folder, and read on demand."""

    run: Run
    stored: Sequence[Stored]

    def futures(self, alpha: float) -> dict[str, NDArray[np.int16]]:
        """By video: class ids (samples, frames), counted from frame 0."""
        classes = self.run.record.classes
        return {video.name: classes.to_ids(futures) for _, video, futures in self._each(alpha)}

    def consensus(self, alpha: float) -> dict[str, NDArray[np.int16]]:
        """By video: one best guess (frames,), the commonest of the futures' ids at each frame."""
        return {video: consensus(futures) for video, futures in self.futures(alpha).items()}

    def summary(self) -> list[dict[str, object]]:
        """For each video and α: the action at the cut, and the one that most often follows it."""
        names = self.run.record.classes.names
        rows: list[dict[str, object]] = []
        for file, video, futures in self._each():
            cut = frame_at(file.alpha, video.frames)
            now = label_at_cut(futures, cut)
            following = [later[0] for f in futures[:, cut:] if (later := f[f != now]).size]
            counts = np.bincount(following, minlength=1) if following else np.zeros(1)
            rows.append(
                {
                    "video": video.name,
                    "split": file.split,
                    "alpha": file.alpha,
                    "action_at_cut": names[now],
                    "next_action": names[counts.argmax()] if following else None,
                    "probability": float(counts.max() / len(futures)),
                }
            )
        return rows

    def save(self, out: str | Path) -> list[Path]:
        """Write one futures file for each α; with several, the α joins the name."""
        out = _futures_path(out)
        alphas = sorted({file.alpha for file in self.stored})
        paths = [out.with_stem(f"{out.stem}-alpha{a}") if alphas[1:] else out for a in alphas]
        for alpha, path in zip(alphas, paths, strict=True):
            names = [v.name for file in self.stored if file.alpha == alpha for v in file.videos]
            if len(set(names)) < len(names):
                raise AntcliError(
                    f"--out holds each video once, but the folds of run {self.run.name} share "
                    f"videos; use the files in {self.run.folder / 'futures'}."
                )
            futures = ((video.name, labels) for _, video, labels in self._each(alpha))
            write_futures(path, futures, alpha, self.run.record.classes)
            log.info("Wrote %s.", path)
        return paths

    def _each(
        self, alpha: float | None = None
    ) -> Iterator[tuple[Stored, Video, NDArray[np.int16]]]:
        files = [file for file in self.stored if alpha in (None, file.alpha)]
        if not files:
            raise AntcliError(f"No futures were drawn at α {alpha}; sample with that alpha.")
        for file in files:
            with FuturesFile(file.path, self.run.record.classes) as futures:
                yield from ((file, video, futures[video.name]) for video in file.videos)


def sample(
    videos: Paths = (),
    *,
    run: str | Path | Run | None = None,
    n: int = 25,
    alpha: Shares = (),
    steps: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Samples:
    """Draw `n` futures for each video, from its first α (by default 0.2 and 0.3) to α + 0.5.

    `videos` are videos, feature files or folders of either; without any, the run's held-out videos.
    For a run that observes labels, they are files of labels.
    """
    alphas, paths = as_shares("--alpha", alpha), as_paths(videos)
    if out is not None:
        _futures_path(out)
    run = open_run(Path(project), run, AnticipationRecipe)
    draw = Draw.default(run).varied(n, steps, seed, alphas)
    if not paths:
        wanted = held_out_videos(run, run_benchmark(run), draw.alphas)
    else:
        if run.recipe(AnticipationRecipe).data.observe == "features":
            by_fold = _given_videos(run, feature_files(paths, run, Path(project), device))
        else:
            by_fold = _given_labels(run, paths)
        wanted = [Wanted(k, each, by_fold[k]) for k in by_fold for each in draw.alphas]
    samples = Samples(run, stored_futures(run, wanted, draw, device))
    if not paths:
        draw.remember(run)
    if out is not None:
        samples.save(out)
    return samples


def _futures_path(out: str | Path) -> Path:
    path = Path(out)
    if path.suffix != ".npz" or path.is_dir():
        raise AntcliError(f"--out {out} must name an .npz file, such as futures.npz.")
    return path


def _given_labels(run: Run, paths: Sequence[Path]) -> dict[int, list[Video]]:
    """By fold, like `_given_videos`."""
    if run.recipe(AnticipationRecipe).data.observe == "recognised":
        raise AntcliError(
            f"Run {run.name} observes the recognised labels of its held-out videos; name no files."
        )
    classes, by_fold = run.record.classes, defaultdict(list)
    for name, path in label_files(paths).items():
        rows = LabelRows(path, read_labels(path, classes), len(classes))
        fold = min(run.record.folds, key=lambda fold: name in fold.train)
        if name in fold.train:
            log.warning("The model was trained on %s.", name)
        by_fold[fold.split].append(Video(name, rows.rows, rows, TimeBase()))
    return by_fold


def _given_videos(run: Run, files: Mapping[str, Path]) -> dict[int, list[Video]]:
    """By fold: each video goes to a model that was not trained on it, if the run has one."""
    by_fold: dict[int, list[Video]] = {}
    seen = []
    setting, folds = run.recipe(AnticipationRecipe).data.features, run.record.folds
    folders = {fold.split: features_folder(run.data, setting, fold.split) for fold in folds}
    # Features that were fitted per fold suit that fold's model alone.
    per_fold = len(set(folders.values())) > 1 and not folds[0].features.recipe
    benchmark = Benchmark(run.data) if (run.data / "groundTruth").is_dir() else None
    for name, file in files.items():
        homes = [f for f in folds if folders[f.split].resolve() == file.parent.resolve()]
        if per_fold and not homes:
            raise AntcliError(
                f"Each fold of run {run.name} has features of its own, and {file} is in none of "
                f"their folders; put it with its kind, such as {folders[folds[0].split]}."
            )
        fold = min(homes if per_fold else folds, key=lambda fold: name in fold.train)
        if name in fold.train:
            seen.append(name)
        # The data's own videos take their labels' length, so that their futures can be scored.
        labelled = homes and name in (*fold.train, *fold.held_out)
        frames = len(benchmark.labels(name)) if benchmark and labelled else None
        video = fold.features.video(name, FeatureFile.open(file), frames)
        by_fold.setdefault(fold.split, []).append(video)
    if seen:
        log.warning("The model was trained on %d of these videos, such as %s.", len(seen), seen[0])
    return by_fold
