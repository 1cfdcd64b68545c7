"""`antcli train`."""

import os
import platform
import re
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from antcli.core.progress import log
from antcli.core.version import __version__
from antcli.engine.recipes import DEFAULT_RECIPE, load_recipe
from antcli.engine.runs import Run, RunRecord, check_name, claim_folder
from antcli.workflows.anticipation.plan import plan as plan_anticipation
from antcli.workflows.arguments import MAX_SEED, require_range
from antcli.workflows.detection.plan import plan as plan_detection
from antcli.workflows.grounding.plan import plan as plan_grounding
from antcli.workflows.plan import Plan, Request

PLANS: dict[str, Callable[..., Plan]] = {
    "anticipation": plan_anticipation,
    "facnet": plan_detection,
    "eatr": plan_grounding,
}


def train(
    recipe: str | Path | None = None,
    *,
    data: str | Path | None = None,
    labels: str | Path | None = None,
    split: int | str | None = None,
    name: str | None = None,
    seed: int = 0,
    overrides: Mapping[str, object] | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Run:
    """Train a model for each chosen fold of `data` (by default the project), into a new run.

    `labels` names the labels, if they are not in their usual place in `data`.
    `split` is a fold, "all", or None for the first. `overrides` maps recipe keys, such as
    "train.epochs", to values. All folds' files are checked before any training starts.
    """
    project, recipe = Path(project), recipe or DEFAULT_RECIPE
    settings = load_recipe(recipe, overrides)
    require_range("--seed", seed, 0, MAX_SEED)
    if name is not None:
        check_name(project, name)
    root, file = Path(project if data is None else data), None if labels is None else Path(labels)
    plan = PLANS[settings.method](settings, Request(root, file, split, seed, device))

    # Imported late, so that a mistake in the data is reported at once.
    import torch

    from antcli.engine.models import save_model
    from antcli.engine.trainer import Trainer
    from antcli.nn.workers import choose_device

    target = choose_device(device)
    folder = claim_folder(project, name or re.sub(r"^\W+", "", Path(recipe).stem) or "run")
    versions = {package: version(package) for package in ("torch", "numpy", "numba")}
    record = RunRecord(
        recipe=plan.recipe,
        data=_portable_path(plan.data, folder, project),
        labels=_portable_path(plan.labels, folder, project) if plan.labels else None,
        seed=seed,
        classes=plan.classes,
        folds=tuple(plan.folds),
        versions={"antcli": __version__, "python": platform.python_version(), **versions},
    )
    run = Run(folder, record)
    run.save()
    for fold in plan.folds:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            task = plan.task(fold, target)
        log.info(
            "Split %d: training %s parameters on %d videos, with %d held out, on %s.",
            fold.split,
            f"{sum(parameter.numel() for parameter in task.model.parameters()):,}",
            *(len(fold.train), len(fold.held_out), target),
        )
        Trainer(task, settings.train, seed).fit(
            run.log_path(fold.split), f"Training split {fold.split}"
        )
        save_model(run.model_path(fold.split), task.model, record, fold.features)
        del task  # so that this fold's features are freed before the next are read
    return run.finish()


def _portable_path(data: Path, run_folder: Path, project: Path) -> str:
    data = data.resolve()
    if data.is_relative_to(project.resolve()):
        return Path(os.path.relpath(data, run_folder.resolve())).as_posix()
    return str(data)
