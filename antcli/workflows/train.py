"""`antcli train`."""

import os
import platform
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.core.ranks import is_first_process
from antcli.core.version import __version__
from antcli.engine.recipes import DEFAULT_RECIPE, load_recipe
from antcli.engine.run_folders import check_name, folder_to_resume, held, new_folder, require_same
from antcli.engine.runs import FoldRecord, Run, RunRecord, open_run, read_run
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
    resume: bool = False,
    init: str | Path | Run | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Run:
    """Train a model for each chosen fold of `data` (by default the project), into a new run.

    `labels` names the labels, if they are not in their usual place in `data`.
    `split` is a fold, "all", or None for the first. `overrides` maps recipe keys, such as
    "train.epochs", to values. All folds' files are checked before any training starts.
    `resume` carries on with the run that the same call started, if there is one, and may add
    epochs. `init` starts from another run's weights, and by default takes its recipe.
    """
    project = Path(project)
    parent = open_run(project, init) if init else None
    stem = Path(recipe).stem if recipe else f"{parent.name}-tuned" if parent else DEFAULT_RECIPE
    settings = load_recipe(recipe or (parent.folder / "recipe.toml" if parent else stem), overrides)
    if parent:
        parent.recipe(type(settings))
    require_range("--seed", seed, 0, MAX_SEED)
    if name is not None and is_first_process():
        check_name(project, name, resume)
    root, file = Path(project if data is None else data), None if labels is None else Path(labels)
    plan = PLANS[settings.method](settings, Request(root, file, split, seed, device))
    record = _record(plan, seed, parent, project)

    # Imported late, so that a mistake in the data is reported at once.
    from antcli.nn.team import Team
    from antcli.nn.workers import choose_device
    from antcli.workflows.fitting import fit_folds, lengthened

    target = choose_device(device)
    team = Team(target)
    with ExitStack() as stack:
        run = Run(project, record)
        if team.rank == 0:
            stem = name or re.sub(r"^\W+", "", stem) or "run"
            found = folder_to_resume(project, stem, record, bool(name)) if resume else None
            run = Run(found or new_folder(project, stem), record)
            stack.enter_context(held(run.folder))
            if (run.folder / "run.json").exists():
                require_same((stored := read_run(run.folder)).record, record, run.folder)
                run = lengthened(stored, plan, target)
            if not run.record.finished:
                run.save()
        run = team.gathered(run)[0]
        if run.record.finished:
            log.info("%s is finished already.", run.folder)
            return run
        fit_folds(run, plan, parent, target, team)
        return team.gathered(run.finish() if team.rank == 0 else run)[0]


def _record(plan: Plan, seed: int, parent: Run | None, project: Path) -> RunRecord:
    versions = {package: version(package) for package in ("torch", "numpy", "numba")}
    return RunRecord(
        recipe=plan.recipe,
        data=_portable_path(plan.data, project),
        labels=_portable_path(plan.labels, project) if plan.labels else None,
        init=_portable_path(parent.folder, project) if parent else None,
        seed=seed,
        classes=plan.classes,
        folds=tuple(_after(parent, fold, plan) if parent else fold for fold in plan.folds),
        versions={"antcli": __version__, "python": platform.python_version(), **versions},
    )


def _after(parent: Run, fold: FoldRecord, plan: Plan) -> FoldRecord:
    """The fold as it is after `parent`, whose training videos can no longer test it."""
    theirs = parent.fold(fold.split)
    mine, known = fold.features, theirs.features
    observes_labels = getattr(plan.recipe.data, "observe", "features") != "features"
    if (mine.channels, mine.recipe) != (known.channels, known.recipe) or (
        observes_labels and plan.classes != parent.record.classes
    ):
        raise AntcliError(
            f"--init {parent.name} observed another kind of features or labels; extract these "
            "videos with its settings."
        )
    # Names in another dataset say nothing of the videos in this one.
    seen = {*theirs.train, *theirs.inherited} if parent.data == plan.data.resolve() else set()
    held_out = tuple(video for video in fold.held_out if video not in seen)
    if lost := len(fold.held_out) - len(held_out):
        log.warning("%s was trained on %d held-out videos, which are left out.", parent.name, lost)
    return fold.model_copy(update={"held_out": held_out, "inherited": tuple(sorted(seen))})


def _portable_path(path: Path, project: Path) -> str:
    """From a run's folder if it lies within the project, which can then be moved."""
    path = path.resolve()
    if path.is_relative_to(project.resolve()):
        return Path(os.path.relpath(path, (project / "runs").resolve() / "any")).as_posix()
    return str(path)
