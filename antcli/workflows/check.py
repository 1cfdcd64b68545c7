"""`antcli check`."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypedDict

lazy import pandas as pd
lazy import torch

from antcli.core.errors import AntcliError
from antcli.core.progress import silenced
from antcli.data.annotations import LabelOptions
from antcli.data.coarse_rows import coarse_rows
from antcli.data.dataset import Dataset, DataSettings
from antcli.data.formats.readers import describe_labels
from antcli.data.validation import Finding
from antcli.engine.idle_keys import chosen_keys, idle_findings
from antcli.engine.recipes import DEFAULT_RECIPE, load_recipe, task_of
from antcli.engine.registry import methods
from antcli.engine.settings import Recipe
from antcli.engine.setup import set_up
from antcli.workflows.arguments import as_path
lazy from antcli.nn.scan.choice import candidates, device_backend, fault

_NO_LABELS = "There are no labels here to check."


class BackendReport(TypedDict):
    device: str
    hardware: str
    backend: str
    used: bool
    reason: str


@dataclass(frozen=True)
class Checked:
    summary: str  # what was checked
    findings: list[Finding]  # errors first

    @cached_property
    def backends(self) -> list[BackendReport]:
        """The trial of each scan back end. It needs torch, so it waits until it is asked for."""
        return _backends()

    @property
    def has_labels(self) -> bool:
        return self.summary != _NO_LABELS

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.findings, columns=list(Finding._fields))


def check(
    recipe: str | Path | None = None,
    *,
    data: str | Path = ".",
    labels: str | Path | None = None,
    overrides: Mapping[str, object] | None = None,
) -> Checked:
    """Check labels and features as `train` would for `recipe`."""
    root, source = Path(data), as_path(labels)
    if not root.is_dir():
        raise AntcliError(f"--data {root} is not a folder; name the one that holds features/.")
    if not recipe:
        usual = {k: name for each in methods().values() for k, name in each.usual_recipes.items()}
        recipe = usual.get(describe_labels(root, source, _label_options(root, overrides)) or "")
    summary, findings = _NO_LABELS, list[Finding]()
    if recipe:
        settings, chosen = load_recipe(recipe, overrides), chosen_keys(recipe, overrides)
        summary, findings = _check_data(settings, chosen, root, source)
    findings.sort(key=lambda finding: ("error", "warning", "note").index(finding.level))
    return Checked(summary, findings)


def _label_options(root: Path, overrides: Mapping[str, object] | None) -> LabelOptions:
    shared = {f"data.{key}" for key in DataSettings.model_fields}
    own = {key: value for key, value in (overrides or {}).items() if key in shared}
    return load_recipe(DEFAULT_RECIPE, own).data.label_options(root)


def _check_data(
    recipe: Recipe, chosen: Mapping[str, object], root: Path, source: Path | None
) -> tuple[str, list[Finding]]:
    """List every finding in the labels. If none is an error, prepare a training as `train` does."""
    summary, findings = f"{root} was checked for the method {recipe.method}.", list[Finding]()
    try:
        dataset = Dataset(root, source, task_of(recipe).label_kind, recipe.data)
        count, source, findings = len(dataset.annotations), dataset.source, dataset.findings
        summary = f"{source} labels {count} video{'s' * (count > 1)}."
        if not dataset.errors:
            with silenced() if findings else nullcontext():  # The findings would be said twice.
                setup = set_up(recipe, dataset, "all", 0, "auto")
            findings += [*setup.findings, *idle_findings(chosen, setup)]
            findings += coarse_rows(dataset, setup.videos)
    except AntcliError as error:
        findings.append(Finding("error", "cannot train", str(source or root), str(error)))
    return summary, findings


def _backends() -> list[BackendReport]:
    cpu = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    hardware = {torch.device("cpu"): cpu} | {
        torch.device("cuda", index): torch.cuda.get_device_name(index)
        for index in range(torch.cuda.device_count())
    }
    reports = []
    for device, name in hardware.items():
        used = device_backend(device)
        for backend in candidates(device):
            sound = "is plain PyTorch" if backend == "reference" else "matches the reference"
            report = BackendReport(
                device=str(device),
                hardware=name,
                backend=backend,
                used=backend == used,
                reason=fault(backend, device) or sound,
            )
            reports.append(report)
    return reports
