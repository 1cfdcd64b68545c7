"""The plan for training an anticipation model on each fold."""

from itertools import product
from typing import TYPE_CHECKING

from antcli.core.errors import AntcliError
from antcli.core.progress import track
from antcli.data.benchmark import Benchmark
from antcli.data.layouts import open_benchmark
from antcli.data.videos import FeatureSpec, Video
from antcli.engine.runs import FoldRecord
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.training import Task
from antcli.metrics.anticipation import ALPHAS
from antcli.workflows.arguments import choose_splits
from antcli.workflows.plan import Plan, Request, set_aside

if TYPE_CHECKING:
    import torch


def plan(recipe: AnticipationRecipe, request: Request) -> Plan:
    if request.labels:
        raise AntcliError("Anticipation reads frame labels from --data; leave out --labels.")
    benchmark = open_benchmark(request.root)
    splits = choose_splits(request.split, benchmark.splits, benchmark.root / "splits")
    folds = dict(_prepare_fold(benchmark, number, recipe) for number in splits)
    if recipe.data.observe == "features":  # labels have been read and checked already
        files = {v.features.path: v.features for videos in folds.values() for v in videos.values()}
        for file in track(list(files.values()), "Checking features"):
            file.read()

    def task(fold: FoldRecord, device: "torch.device") -> Task:
        from antcli.methods.anticipation.model import AnticipationModel
        from antcli.methods.anticipation.task import AnticipationTask

        model = AnticipationModel(recipe, fold.features.channels, len(benchmark.classes))
        videos = folds[fold]
        labelled = [(videos[video], benchmark.labels(video)) for video in fold.train]
        return AnticipationTask(model.to(device), labelled)

    return Plan(recipe, benchmark.root, benchmark.classes, list(folds), task)


def _prepare_fold(
    benchmark: Benchmark, split: int, recipe: AnticipationRecipe
) -> tuple[FoldRecord, dict[str, Video]]:
    fold, data = benchmark.fold(split), recipe.data
    training, held_out = fold.train, fold.test
    if data.observe == "features":
        training, held_out = (
            benchmark.with_features(data.features, split, side) for side in (training, held_out)
        )
    if data.validation:
        training, held_out = set_aside(training, data.validation, split)
    names = [*training, *held_out]
    if data.observe == "features":
        videos, spec = benchmark.feature_videos(data.features, split, names)
    else:
        videos = {name: benchmark.labelled_video(name) for name in names}
        spec = FeatureSpec.plain(len(benchmark.classes))
    if data.observe == "recognised":  # which would otherwise fail only after the training
        alphas = [a for a in ALPHAS if (benchmark.root / "recognised" / f"obs{a:g}").is_dir()]
        if not any(benchmark.root.glob("recognised/obs*")):
            raise AntcliError(
                f"data.observe=recognised needs {benchmark.root / 'recognised'}, with a folder of "
                "labels for each α, such as obs0.2."
            )
        for name, alpha in product(held_out, alphas):
            benchmark.recognised_video(name, alpha)
    record = FoldRecord(split=split, train=tuple(training), held_out=tuple(held_out), features=spec)
    return record, videos
