"""The futures kept in a run's folder. Each file is named by all that decides its contents."""

import hashlib
import zipfile
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from pydantic import ValidationError

from antcli.core.errors import AntcliError
from antcli.core.files import read_text, remove_partials, sha256, write_text
from antcli.core.limits import MAX_FUTURE_FRAMES, require_at_most
from antcli.data.formats.futures import FuturesHeader, write_futures
from antcli.data.video import Video
from antcli.engine.context import RunContext
from antcli.engine.predictor import Job
from antcli.engine.registry import code_hash
from antcli.engine.runs import Run
from antcli.engine.storage import writable_folder
from antcli.output.samples import Samples, Stored
from antcli.runtime.distributed import DistributedContext
from antcli.runtime.ranks import is_rank_zero
from antcli.tasks.anticipation.requests import FuturesRequest, SamplingOptions, recipe_of


def default_sampling(run: Run) -> SamplingOptions:
    return SamplingOptions(steps=recipe_of(run).sample.steps)


def latest_sampling(run: Run) -> SamplingOptions:
    """Return the options with which `sample` last drew the held-out videos, or the default."""
    for folder in _folders(run):
        with suppress(AntcliError, ValidationError):
            return SamplingOptions.model_validate_json(read_text(folder / "latest.json"))
    return default_sampling(run)


def remember_sampling(run: Run, sampling: SamplingOptions) -> None:
    write_text(_folders(run)[0] / "latest.json", sampling.model_dump_json() + "\n")


def _folders(run: Run) -> tuple[Path, Path]:
    """Return the folder for new futures, and the run's own. They differ if that is read-only."""
    return writable_folder(own := run.folder / "futures"), own


def stored_futures(
    context: RunContext, jobs: Sequence[Job], sampling: SamplingOptions, step_model: bool = False
) -> Samples:
    """Return the futures of the jobs' videos at each α. Only the missing files are drawn."""
    run, recipe, files = context.run, recipe_of(context.run), []
    header = FuturesHeader(run.record.classes, recipe.in_seconds, recipe.data.seconds_per_row)
    (folder, inside), reading = _folders(run), (recipe.data.tier, recipe.data.label_fps)
    for split, own in groupby(jobs, lambda job: job.split):
        videos = [job.video.require_rate() if recipe.in_seconds else job.video for job in own]
        if not (model := run.model_path(split)).is_file():
            raise AntcliError(f"{model} is missing; restore it, or train again.")
        code = [*map(code_hash, (type(run.method), *run.method.plug_ins(recipe)))]
        key = sha256(model), code, sampling.n, sampling.steps, sampling.seed
        prefix = "step-model-" if step_model and not recipe.is_step_model_alone(model) else ""
        for alpha in sampling.alphas:
            is_recognised = recipe.data.observe == "recognised" and not run.model_file
            if is_recognised and (benchmark := context.dataset.benchmark):
                videos = [benchmark.recognised_video(video.name, alpha) for video in videos]
            name = f"{prefix}split{split}-alpha{alpha}-{_digest((key, reading), videos)}.npz"
            place = inside if zipfile.is_zipfile(inside / name) else folder
            files.append(Stored(split, alpha, videos, place / name))
    processes = DistributedContext(context.device)
    # All processes must agree on the work, so only the first one looks for the files.
    is_there = processes.run_on_rank_zero(lambda: [zipfile.is_zipfile(f.path) for f in files])
    if missing := [file for file, there in zip(files, is_there, strict=True) if not there]:
        remove_partials(folder)
        _draw(context, missing, sampling, header, step_model)
        processes.wait()
    return Samples(header, files)


def _digest(key: object, videos: Sequence[Video]) -> str:
    digest = hashlib.sha256(repr(key).encode())
    for video in videos:
        # A video within a file of many has a path below that file's.
        stats = (
            (s.path.parent if s.path.parent.is_file() else s.path).stat() for s in video.streams
        )
        versions = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        facts = video.name, video.frames, video.time_base, video.fps, versions
        digest.update(repr(facts).encode())
    return digest.hexdigest()[:16]


def _draw(
    context: RunContext,
    files: Sequence[Stored],
    sampling: SamplingOptions,
    header: FuturesHeader,
    step_model: bool,
) -> None:
    # Videos of like length follow each other, so that a CUDA graph is used again.
    ordered = [sorted(file.videos, key=lambda video: video.frames) for file in files]
    for *_, longest in ordered:
        count = sampling.n * longest.frames
        require_at_most(count, MAX_FUTURE_FRAMES, "futures × frames", longest.name, "lower --n")
    jobs: list[Job] = []
    for file, videos in zip(files, ordered, strict=True):
        request = FuturesRequest(sampling, file.alpha, step_model)
        jobs += [Job(file.split, video, request) for video in videos]
    if not recipe_of(context.run).in_seconds:
        jobs = [*map(context.as_trained, jobs)]
    results = context.predictor.predict(jobs, "Sampling")
    for file, videos in zip(files, ordered, strict=True) if is_rank_zero() else ():
        futures = zip((video.name for video in videos), islice(results, len(videos)), strict=True)
        write_futures(file.path, futures, file.alpha, header)
    deque(results, maxlen=0)  # The other processes do their part of the work here.
