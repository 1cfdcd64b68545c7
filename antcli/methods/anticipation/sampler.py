"""Drawing futures with DDIM."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from antcli.core.array_types import Floats32, LabelArray
from antcli.core.errors import first_and_more
from antcli.core.progress import log
from antcli.data.classes import Classes
from antcli.data.predictions import Forecast
from antcli.data.video import Video
from antcli.engine.protocols import Requests
from antcli.methods.anticipation.generator import Inputs
from antcli.methods.anticipation.grid import ObservedFeatures, TimeGrid
from antcli.methods.anticipation.model import AnticipationModel
from antcli.methods.anticipation.seconds import SecondsProtocol, ending_once
from antcli.metrics.anticipation import REACH, frame_at
from antcli.nn.cuda_graphs import Graphed, bucket, is_graphed
from antcli.nn.diffusion import ddim_sample, ddim_times
from antcli.runtime.distributed import DistributedContext
from antcli.runtime.micro_batches import split_by_length
from antcli.runtime.threads import ThreadPool
from antcli.tasks.anticipation.requests import FuturesRequest
from antcli.tasks.anticipation.seeding import video_random

_OBSERVATIONS_AT_ONCE = 64  # whose futures share a GPU's batches


class Observation(NamedTuple):
    """All that the sampler knows of a video."""

    video: str  # which seeds the noise
    grid: TimeGrid
    condition: Tensor  # (observed rows, any)
    to_frames: Callable[[LabelArray], LabelArray] = np.asarray  # from the grid's rows


def observe(model: AnticipationModel, video: Video, alpha: float) -> Observation:
    """Cut the video at α. No feature row past the cut is read."""
    data = model.recipe.data
    if data.protocol == "shares":
        grid = TimeGrid.at(alpha, video.frames, data)
        features = ObservedFeatures.at(alpha, video, data)
        condition = _condition(model, features, grid, features.read())
        return Observation(video.name, grid, condition, grid.to_frames)
    (seen,) = observe_at(model, video, [frame_at(alpha, video.frames) / video.fps])
    reach = max(1, frame_at(alpha + REACH, video.frames))
    to_frames = partial(SecondsProtocol(data).to_frames, seen.grid, fps=video.fps, frames=reach)
    return seen._replace(video=video.name, to_frames=to_frames)


def observe_at(
    model: AnticipationModel, video: Video, cuts: Sequence[float]
) -> Iterator[Observation]:
    """Cut the video at each of these seconds. Not even its name reaches the futures."""
    protocol = SecondsProtocol(model.recipe.data)
    features = protocol.features(video, protocol.tick_at(max(cuts)))
    rows = features.read()
    for grid in (protocol.grid(protocol.tick_at(cut)) for cut in cuts):
        yield Observation("", grid, _condition(model, features, grid, rows))


@torch.inference_mode()
def _condition(
    model: AnticipationModel, features: ObservedFeatures, grid: TimeGrid, rows: Floats32
) -> Tensor:
    return model.encode(features.observe(grid, rows), torch.tensor([features.video.frames]))


type _Future = tuple[Observation, int]  # with its number


class Sampler:
    @torch.inference_mode()
    def __init__(self, model: AnticipationModel, steps: int, seed: int) -> None:
        self._model, self._seed = model, seed
        times = ddim_times(steps, model.recipe.sample.spacing, model.recipe.train.least_noise)
        denoisers = model.at_steps(torch.tensor(times, device=model.device))

        def all_steps(noise: Tensor, *known: Tensor) -> list[Tensor]:
            def denoise(step: int, noisy: Tensor, previous: Tensor) -> Tensor:
                if not model.recipe.model.self_conditioning:
                    previous = torch.zeros_like(previous)
                return model.labels(denoisers[step](Inputs(noisy, previous, *known)))

            return [ddim_sample(denoise, noise, times)]

        self._all_steps = Graphed(all_steps)

    def sample(
        self, observations: Sequence[Observation], count: int, pool: ThreadPool
    ) -> Iterator[LabelArray]:
        """Yield `count` futures (count, frames) for each observation, in order."""
        device = self._model.device
        at_once = _OBSERVATIONS_AT_ONCE if is_graphed(device) else 1
        batches = list(batched(observations, at_once, strict=False))
        groups = [
            split_by_length([o.grid.rows for o in batch for _ in range(count)], device)
            for batch in batches
        ]
        jobs = (
            [(batch[index // count], index % count) for index in group]
            for batch, own in zip(batches, groups, strict=True)
            for group in own
        )
        results = DistributedContext(device.type).map(pool, self._draw_rows, jobs)
        for batch, own in zip(batches, groups, strict=True):
            drawn = dict(zip(chain(*own), chain(*islice(results, len(own))), strict=True))
            for number, observation in enumerate(batch):
                futures = [drawn[number * count + future] for future in range(count)]
                yield observation.to_frames(np.stack(futures))

    @torch.inference_mode()
    def _draw_rows(self, futures: Sequence[_Future]) -> list[LabelArray]:
        """Draw each future's labels (rows,) from noise of its own. The longest comes first."""
        model, device = self._model, self._model.device
        rows = [observation.grid.rows for observation, _ in futures]
        padded = bucket(rows[0]) if is_graphed(device) else rows[0]
        noise = np.zeros((len(futures), padded, model.classes), np.float32)
        for own, (observation, number) in zip(noise, futures, strict=True):
            random = video_random(self._seed, observation.video, number)
            random.standard_normal(dtype=np.float32, out=own[: observation.grid.rows])
        start = torch.from_numpy(noise).to(device) * model.recipe.sample.temperature
        observed = [len(observation.condition) for observation, _ in futures]
        lengths = torch.tensor([rows, observed], device=device)
        (clean,) = self._all_steps(start, self._conditions(futures, padded), *lengths)

        labels: list[LabelArray] = []
        for count, first in _by_observation(futures):
            grid = futures[first][0].grid
            found = clean[first : first + count, : grid.rows]
            if model.recipe.in_seconds:
                labels.extend(ending_once(found.cpu().numpy(), grid.observed).astype(np.int16))
            else:
                labels.extend(found.argmax(-1).short().cpu().numpy())
        return labels

    def _conditions(self, futures: Sequence[_Future], rows: int) -> Tensor:
        """Pad the futures' conditions to (B, rows, any), or (1, rows, any) if they share one."""
        counts, firsts = zip(*_by_observation(futures), strict=True)
        seen = [futures[first][0] for first in firsts]
        padded = torch.stack([F.pad(o.condition, (0, 0, 0, rows - len(o.condition))) for o in seen])
        cuts = torch.tensor([o.grid.observed for o in seen], device=padded.device)
        conditions = self._model.add_positions(padded, cuts)
        if len(seen) == 1:
            return conditions
        return conditions.repeat_interleave(cuts.new_tensor(counts), dim=0)


def _by_observation(futures: Sequence[_Future]) -> Iterator[tuple[int, int]]:
    """Yield the count and the first index of each run of futures that share an observation."""
    for _, run in groupby(range(len(futures)), lambda index: id(futures[index][0])):
        first, *others = run
        yield 1 + len(others), first


def answer_requests(
    model: AnticipationModel, classes: Classes, jobs: Requests, pool: ThreadPool
) -> Iterator[LabelArray | Forecast]:
    """Answer requests that are all of one kind, and that have the same sampling options."""
    first = jobs[0][1]
    sampler, count = Sampler(model, first.sampling.steps, first.sampling.seed), first.sampling.n
    if isinstance(first, FuturesRequest):
        # Observations are small, so all are read first, and a bad file stops the work early.
        seen = list(pool.map(lambda job: observe(model, job[0], job[1].alpha), jobs))
        _warn_of_unseen([each.video for each in seen if not len(each.condition)])
        return sampler.sample(seen, count, pool)
    return _forecasts(model, sampler, classes, jobs, pool)


def _forecasts(
    model: AnticipationModel, sampler: Sampler, classes: Classes, jobs: list[Any], pool: ThreadPool
) -> Iterator[Forecast]:
    protocol, count = SecondsProtocol(model.recipe.data), jobs[0][1].sampling.n
    for video, own in groupby(jobs, lambda job: job[0]):
        requests = [request for _, request in own]
        seen = list(observe_at(model, video, [request.at for request in requests]))
        _warn_of_unseen([] if len(seen[-1].condition) else [video.name])
        drawn = sampler.sample(seen, count, pool)
        for (_, at, horizon, _), (_, grid, *_), labels in zip(requests, seen, drawn, strict=True):
            edges = protocol.edges(grid, count)
            edges[:, grid.observed], edges[:, -1] = at, at + horizon
            edges = edges.clip(max=at + horizon)
            yield Forecast(video.name, at, horizon, classes.names, labels, edges, grid.observed)


def _warn_of_unseen(videos: list[str]) -> None:
    if videos:
        message = "No feature row ends before the cut in %s, so futures are drawn without a look."
        log.warning(message, first_and_more(videos))
