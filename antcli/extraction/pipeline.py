"""Extract many videos into their files on all cores, with one progress bar."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

lazy import torch

from antcli.core.array_types import Floats32
from antcli.core.errors import AntcliError, cause_of
from antcli.core.progress import Advance, progress
from antcli.data.features import write_features
from antcli.data.records import FeatureRecord
from antcli.extraction.containers import UnreadableVideoError
from antcli.extraction.decoding import VideoReader
from antcli.extraction.decord_reader import DecordReader
from antcli.extraction.extractor import Extractor, Frames
from antcli.extraction.folder import FeatureFolder, Job
from antcli.extraction.motion import MotionRows, opencv_on_one_thread
from antcli.extraction.nal_units import IrregularStreamError
from antcli.extraction.skipping import SkippingReader
from antcli.extraction.timing import frames_until
from antcli.extraction.workers import Workers, core_count, plain_pool
from antcli.runtime.threads import ThreadPool, thread_pool, worker_count

_CORES_PER_VIDEO = 4


def extract_videos(
    jobs: Sequence[Job], folder: FeatureFolder, extractor: Extractor, decoder: str
) -> Generator[tuple[Job, UnreadableVideoError | None]]:
    """Extract `jobs`, yielding each with None, or with the error that its video met."""
    reader = DecordReader if decoder == "decord" else VideoReader
    seconds = {}
    for job in jobs:
        try:
            with reader(job.video) as video:
                seconds[job] = min(video.stated_seconds, job.until or math.inf)
        except Exception as error:
            yield job, _failure(job, error)
    with (
        progress("Extracting", sum(seconds.values())) as advance,
        extraction_pools(extractor) as (decoders, workers),
    ):

        def run(job: Job) -> tuple[Job, UnreadableVideoError | None]:
            write = partial(_write, job, folder, extractor, workers, advance)
            needs = [part.taken for part in extractor.parts]
            skipping = partial(SkippingReader, needs=needs, until=job.until)
            try:
                try:
                    write(reader if decoder == "decord" else skipping)
                except IrregularStreamError:
                    write(reader)
            except Exception as error:
                return job, _failure(job, error)
            return job, None

        yield from decoders.map(run, seconds)


@contextmanager
def extraction_pools(extractor: Extractor) -> Iterator[tuple[ThreadPool, Workers]]:
    """Open the pool that decodes videos, and the workers that it feeds."""
    if extractor.device:
        pool, cores, networks = thread_pool, torch.get_num_threads(), worker_count(extractor.device)
    else:
        pool, cores, networks = plain_pool, core_count(), 1
    with ExitStack() as stack:
        if any(isinstance(part, MotionRows) for part in extractor.parts):
            stack.enter_context(opencv_on_one_thread())
        # Several videos at once keep the cores busy across the ends of short clips. The pools that
        # they feed close first, which is what stops them on Ctrl-C.
        counts = max(2, cores // _CORES_PER_VIDEO), networks, cores
        decoders, network_pool, frame_pool = (stack.enter_context(pool(n)) for n in counts)
        yield decoders, Workers(frame_pool, network_pool)


def _write(
    job: Job,
    folder: FeatureFolder,
    extractor: Extractor,
    workers: Workers,
    advance: Advance,
    open_video: Callable[[Path], VideoReader],
) -> None:
    """Write `job`'s features, decoding on this thread. `advance` gets seconds of video."""
    recipe, done = extractor.recipe, 0.0

    def again() -> Frames:
        other = readers.enter_context(open_video(job.video))
        other.reports = False
        return frames_until(other.frames(), job.until)

    def rows() -> Iterator[Floats32]:
        nonlocal done
        frames = frames_until(reader.frames(), job.until)
        step = recipe.time_base_at(source.fps).step
        length = min(reader.stated_seconds, job.until or math.inf)
        for row in extractor.rows_of(frames, reader, workers, again):
            advance(more := min(length - done, step))
            done += more
            yield row[None]
        advance(length - done)

    def describe(rows: int, channels: int) -> FeatureRecord:
        return FeatureRecord(
            **recipe.model_dump(exclude={"fps"}),
            fps=recipe.fps or source.fps,
            native_fps=recipe.fps is None,
            precision=extractor.precision,
            duration=reader.seconds,
            rows=rows,
            channels=channels,
            source=source.model_copy(update={"frame_times": reader.frame_times()}),
        )

    with ExitStack() as readers:
        reader = readers.enter_context(open_video(job.video))
        source = folder.describe(job.video, float(reader.fps))
        try:
            write_features(job.target, rows(), describe, partial(folder.turn, job))
        except IrregularStreamError:
            advance(-done)
            raise


def _failure(job: Job, error: Exception) -> UnreadableVideoError:
    """Turn `error` into its video's failure. One that every video would meet is raised again."""
    if isinstance(error, UnreadableVideoError):
        return error
    file = Path(str(error.filename)) if isinstance(error, OSError) and error.filename else job.video
    is_output = file.parent == job.target.parent and file != job.video
    if is_output or isinstance(error, AntcliError):
        raise error
    reason = f"could not be extracted ({cause_of(error)})"
    return UnreadableVideoError(job.video, reason, "check it, or re-encode it")
