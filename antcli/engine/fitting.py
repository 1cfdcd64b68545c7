"""Training a run's folds, one after another, each from wherever it has got to."""

from typing import Any

import torch
from torch import nn

from antcli.core.errors import AntcliError
from antcli.core.progress import log
from antcli.engine.models import load_model, save_model
from antcli.engine.recipes import method_of
from antcli.engine.runs import FoldRecord, Run
from antcli.engine.setup import TrainingSetup
from antcli.engine.trainer import Trainer
from antcli.engine.training_log import logged_losses
from antcli.engine.training_module import Stage, TrainingModule
from antcli.runtime.devices import choose_device
from antcli.runtime.distributed import DistributedContext
from antcli.runtime.threads import device_pool


def fit_folds(run: Run, setup: TrainingSetup[Any], parent: Run | None) -> None:
    record, processes = run.record, DistributedContext(setup.device)
    device = choose_device(setup.device)
    for fold in record.folds:
        split, (network, module) = fold.split, _untrained(setup, fold, record.seed)
        checkpoint, log_path = run.checkpoint_path(split), run.log_path(split)
        # A checkpoint holds only the part that is trained, so the rest is loaded again.
        if parent and (network is not module.model or not checkpoint.exists()):
            _load_pretrained(network, run, parent, fold)
        size = f"{sum(parameter.numel() for parameter in network.parameters()):,}"
        message = "Split %d: training %s parameters on %d videos, with %d held out, on %s."
        log.info(message, split, size, len(fold.train), len(fold.held_out), device)
        for name, stage, settings in (*module.earlier, Stage("", module, record.recipe.train)):
            prefix, what = (f"{name}-", f"the {name} of ") if name else ("", "")
            paths = (path.with_name(prefix + path.name) for path in (checkpoint, log_path))
            stage.begin()
            trainer = Trainer(stage, settings, record.seed, processes)
            trainer.fit(next(paths), next(paths), f"Training {what}split {split}")
            with device_pool(device) as pool:
                stage.finish(pool)
        if processes.rank == 0:
            save_model(run, fold, network)
        del (
            module,
            stage,
            trainer,
        )  # This frees the fold's features before the next fold's are read.


def with_new_length(stored: Run, setup: TrainingSetup[Any]) -> Run:
    """Give a stored run the epochs that are now asked for, unless it has had as many already."""
    if stored.record.recipe.train == setup.recipe.train:
        return stored
    first = setup.folds[0]
    wanted = setup.recipe.train.total_epochs(_untrained(setup, first, 0)[1].steps_per_epoch)
    done = len(logged_losses(stored.log_path(first.split)))
    if wanted < done:
        log.info("%s has had %d epochs already, and keeps its own length.", stored.folder, done)
    if wanted < done or (wanted == done and stored.record.finished):
        return stored
    for path in (stored.checkpoint_path(fold.split) for fold in setup.folds):
        if stored.record.finished and not path.exists():
            raise AntcliError(
                f"{path} is gone, so no epochs can be added; use `--init {stored.name}`."
            )
    return stored.saved_with(recipe=setup.recipe, finished=None)


def _untrained(
    setup: TrainingSetup[Any], fold: FoldRecord, seed: int
) -> tuple[nn.Module, TrainingModule[Any]]:
    method = method_of(setup.recipe)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = method.network(setup.recipe, fold.features.channels, len(setup.classes))
        return network, method.training_module(network.to(choose_device(setup.device)), setup, fold)


def _load_pretrained(model: nn.Module, run: Run, parent: Run, fold: FoldRecord) -> None:
    """Copy the weights of `parent` into `model`. A new class keeps its random weights.

    An axis that grows with the classes holds one or more blocks of them, and then the rest. It may
    also lack the last class, which is then "finished".
    """
    classes, known = run.record.classes.names, parent.record.classes.names
    path = parent.model_path(parent.fold(fold.split).split)
    old, new = load_model(path, next(model.parameters()).device).state_dict(), model.state_dict()
    afresh = getattr(model, "fitted_afresh", ())  # prefixes of what belongs to the new data alone
    old, new = ({k: v for k, v in own.items() if not k.startswith(afresh)} for own in (old, new))
    with torch.device("meta"):
        sizes = fold.features.channels, len(classes) + 1
        larger = run.method.network(run.record.recipe, *sizes).state_dict()
    surplus = len(known) - len(classes)
    shared = [(classes.index(name), known.index(name)) for name in classes if name in known]
    for key, target in new.items():
        growth = [more - size for more, size in zip(larger[key].shape, target.shape, strict=True)]
        shape = [n + k * surplus for n, k in zip(target.shape, growth, strict=True)]
        if old.keys() != new.keys() or list(old[key].shape) != shape:
            raise AntcliError(
                f"The network in {path} has another shape; give --init without a recipe, or the "
                "model settings of that run."
            )
        into, out_of = [], []
        for axis, blocks in enumerate(growth):
            rest = range(blocks * len(classes) - target.shape[axis], 0)  # counted from the end
            starts = ((block * len(classes), block * len(known)) for block in range(blocks))
            pairs = [(mine + n, its + o) for mine, its in starts for n, o in shared]
            if target.shape[axis] < blocks * len(classes):
                pairs = pairs[:-1]
            pairs += zip(rest, rest, strict=True)
            along = [len(pairs) if other == axis else 1 for other in range(len(growth))]
            into.append(torch.tensor([mine for mine, _ in pairs], dtype=torch.long).view(along))
            out_of.append(torch.tensor([its for _, its in pairs], dtype=torch.long).view(along))
        target[tuple(into)] = old[key][tuple(out_of)]
