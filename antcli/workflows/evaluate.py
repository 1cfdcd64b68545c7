"""`antcli evaluate`."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from antcli.core.errors import AntcliError, one_of
from antcli.engine.runs import Run, open_run
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.facnet.config import FacnetRecipe
from antcli.workflows.anticipation import evaluate as anticipation
from antcli.workflows.arguments import Shares, as_shares, as_tious
from antcli.workflows.detection import evaluate as detection
from antcli.workflows.scores import Evaluation

RunName = str | Path | Run


def evaluate(
    run: RunName | Iterable[RunName] = (),
    *,
    predictions: str | Path | None = None,
    truth: str | Path | None = None,
    subset: str | None = None,
    alpha: Shares = (),
    beta: Shares = (),
    tiou: Shares = (),
    protocol: str | None = None,
    per_class: bool = False,
    n: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    project: str | Path = ".",
) -> Evaluation:
    """Score runs on their held-out videos, or a file of futures or detections against `truth`.

    A run's futures are those that `sample` last drew, unless `alpha`, `n`, `steps` or `seed` say
    otherwise. Missing ones are drawn first. `subset`, `tiou` and `protocol` are for detections.
    """
    alphas, betas, tious = as_shares("--alpha", alpha), as_shares("--beta", beta), as_tious(tiou)
    futures = anticipation.FutureOptions(alphas, betas, per_class, n, steps, seed)
    detections = detection.DetectionOptions(
        tious, one_of("--protocol", protocol or "seconds", ("seconds", "grid")), per_class
    )
    drawing = {"--n": n, "--steps": steps, "--seed": seed}
    for_futures: dict[str, object] = {"--alpha": alphas, "--beta": betas, **drawing}
    for_detections: dict[str, object] = {
        "--tiou": tious,
        "--protocol": protocol,
        "--subset": subset,
    }
    names = [run] if isinstance(run, str | PathLike | Run) else list(run)

    if predictions is not None:
        _refuse({"--run": names, **drawing}, "--predictions scores a file as it is")
        path, truth = Path(predictions), Path(project if truth is None else truth)
        if path.suffix.lower() == ".json":
            _refuse(for_futures, f"{path} holds detections")
            return detection.evaluate_file(path, truth, subset, detections)
        _refuse(for_detections, f"Detections come as .json, so {path} is taken for futures")
        return anticipation.evaluate_file(path, truth, futures)

    _refuse(
        {"--truth": truth, "--subset": subset}, "Without --predictions, a run's own data is used"
    )
    kind = (
        FacnetRecipe
        if _given(for_detections)
        else AnticipationRecipe
        if _given(for_futures)
        else None
    )
    runs = _labelled([open_run(Path(project), name, kind) for name in names or [None]])  # type: ignore[list-item]
    if isinstance(next(iter(runs.values())).record.recipe, FacnetRecipe):
        _refuse(for_futures, "A FAC-Net run finds actions in time")
        return detection.evaluate_runs(runs, detections, device)
    return anticipation.evaluate_runs(runs, futures, device)


def _given(options: dict[str, object]) -> list[str]:
    return [option for option, value in options.items() if value not in (None, [])]


def _refuse(options: dict[str, object], reason: str) -> None:
    if given := _given(options):
        raise AntcliError(f"{reason}; leave out {given[0]}.")


def _labelled(opened: list[Run]) -> dict[str, Run]:
    """Each once, by its name, or by its folder if another has that name too."""
    runs = list({run.folder.resolve(): run for run in opened}.values())
    for run in runs:
        run.recipe(type(runs[0].record.recipe))
    namesakes = Counter(run.name for run in runs)
    return {run.name if namesakes[run.name] == 1 else str(run.folder): run for run in runs}
