"""What happens next in a video, and when: futures from a cut in seconds."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from antcli.core.clock import clock_text, parse_seconds
from antcli.core.errors import AntcliError, first_and_more
from antcli.core.limits import MAX_CUTS, MAX_FORECAST_FUTURES, require_at_most
from antcli.core.progress import counted, log, progress
from antcli.core.segments import Detection, Segment, segments_of
from antcli.data.exports import csv_text, export, webvtt
from antcli.data.labels.elan import eaf_text
from antcli.data.videos import Video
from antcli.drawing.timelines import Curves, Lane, Timeline, futures_lane
from antcli.engine.runs import Run
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.metrics.starts import first_starts, start_range
from antcli.workflows.anticipation.stored_futures import Draw

FORECAST_FILES = (".csv", ".json", ".vtt", ".eaf")
_END_SLACK = 0.1  # seconds by which --at may pass a video's end, as players round its length
_NOTEWORTHY = 0.2  # a less likely action gets no subtitle or annotation


class Chance(TypedDict):
    video: str
    at: float
    action: str
    probability: float  # that it occurs within the horizon
    start_p10: float | None  # seconds of video time; `at` for what is under way
    start_median: float | None
    start_p90: float | None


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    at: float | None  # None: each video's end
    horizon: float
    every: float | None

    @classmethod
    def of(cls, run: Run, **options: float | str | None) -> "Timing":
        at, horizon, every = (
            None if options[key] is None else parse_seconds(str(options[key]), f"--{key}")
            for key in ("at", "horizon", "every")
        )
        recipe = run.recipe(AnticipationRecipe)
        if not recipe.in_seconds or recipe.data.observe != "features":
            raise AntcliError(
                f"Run {run.name} cuts videos at a share of their length, or observes labels, so it "
                "takes only --alpha; make one that takes times with `antcli train manta`."
            )
        if 0 in (horizon, every):
            raise AntcliError(f"--{'every' if every == 0 else 'horizon'} is 0; give a time, as 5s.")
        if horizon and horizon > recipe.data.horizon:
            raise AntcliError(
                f"--horizon {horizon:g} s is beyond the {recipe.data.horizon:g} s that run "
                f"{run.name} was trained for; train with `--set data.horizon={horizon:g}`."
            )
        return cls(at, horizon or recipe.data.horizon, every)

    def cuts(self, video: str, duration: float) -> list[float]:
        if self.at is not None and self.at > duration + _END_SLACK:
            raise AntcliError(
                f"--at {clock_text(self.at)} is past the end of {video}, at "
                f"{clock_text(duration)}; give an earlier time."
            )
        last = duration if self.at is None else self.at
        count = math.floor(last / self.every + 1e-9) if self.every else 0
        require_at_most(count, MAX_CUTS, "forecasts", video, "raise --every")
        if self.every and not count:
            raise AntcliError(
                f"--every is past the last cut of {video}, at {clock_text(last)}; lower it."
            )
        return [round(k * (self.every or 0), 6) for k in range(1, count + 1)] or [last]


@dataclass(frozen=True)
class Forecast:
    video: str
    at: float
    horizon: float
    classes: Sequence[str]
    labels: NDArray[np.int16]  # (futures, rows): positions in `classes`, from the video's start
    edges: NDArray[np.float64]  # (futures, rows + 1): seconds, which end at the horizon
    observed: int  # the rows before the cut

    def futures(self) -> list[list[Segment]]:
        """Each from the video's start, as the model reads it, to the horizon."""
        pairs = zip(self.labels, self.edges, strict=True)
        return [segments_of(labels, edges, self.classes) for labels, edges in pairs]

    def chances(self) -> list[Chance]:
        """For every class, the soonest first, and then those that no future holds."""
        ahead = self.labels[:, self.observed :], self.edges[:, self.observed : -1]
        chances = []
        for action, starts in zip(
            self.classes, first_starts(*ahead, len(self.classes)).T, strict=True
        ):
            within = starts[starts < self.at + self.horizon]
            low, median, high = start_range(within).round(3).tolist() if len(within) else [None] * 3
            chances.append(
                Chance(
                    video=self.video,
                    at=self.at,
                    action=action,
                    probability=len(within) / len(starts),
                    start_p10=low,
                    start_median=median,
                    start_p90=high,
                )
            )
        return sorted(chances, key=lambda c: (not c["probability"], c["start_median"] or 0))


@dataclass(frozen=True)
class Forecasts:
    run: Run
    forecasts: list[Forecast]  # by video, then by cut
    files: Mapping[str, Path]  # what each video was given as

    def summary(self) -> list[Chance]:
        return [chance for forecast in self.forecasts for chance in forecast.chances()]

    def by_video(self) -> dict[str, list[Forecast]]:
        videos: dict[str, list[Forecast]] = {}
        for forecast in self.forecasts:
            videos.setdefault(forecast.video, []).append(forecast)
        return videos

    def timelines(self) -> dict[str, Timeline]:
        """By video: its last forecast, and for rolling ones, the probabilities at each cut."""
        timelines = {}
        for video, own in self.by_video().items():
            last = own[-1]
            parts: list[Lane | Curves] = [futures_lane(last.futures(), last.at)]
            if own[1:]:
                chances = [{c["action"]: c["probability"] for c in f.chances()} for f in own]
                curves = {name: np.array([each[name] for each in chances]) for name in last.classes}
                likely = {name: p for name, p in curves.items() if p.max() >= _NOTEWORTHY}
                title = f"Within {clock_text(last.horizon)}"
                parts.append(Curves(title, np.array([forecast.at for forecast in own]), likely))
            title = f"{video} at {clock_text(last.at)}"
            timelines[video] = Timeline(title, parts, last.at + last.horizon, last.at)
        return timelines

    def save(self, out: str | Path) -> list[Path]:
        """As CSV or JSON, or for each video as WebVTT or ELAN's EAF."""
        videos = self.by_video()
        paths = export(
            Path(out),
            {
                ".csv": lambda: csv_text(self.summary(), list(Chance.__annotations__)),
                ".json": lambda: json.dumps(self.summary(), indent=1) + "\n",
                ".vtt": lambda: {
                    v: webvtt([c for _, c in _cues(own)]) for v, own in videos.items()
                },
                ".eaf": lambda: {v: _eaf(own, self.files[v]) for v, own in videos.items()},
            },
        )
        log.info("Wrote %s.", first_and_more(paths))
        return paths


def _cues(forecasts: Sequence[Forecast]) -> list[tuple[str, Detection]]:
    """By action. One forecast marks each start's range; rolling ones each last until the next."""
    cuts = [forecast.at for forecast in forecasts]
    every = next((second - first for first, second in pairwise(cuts)), None)
    cues = []
    for chance in (c for f in forecasts for c in f.chances() if c["probability"] >= _NOTEWORTHY):
        action, at = chance["action"], chance["at"]
        low, median, high = (chance[k] or 0 for k in ("start_p10", "start_median", "start_p90"))
        if every:
            when = f"in {clock_text(median - at)}" if median - at >= 0.05 else "now"
            cues.append(
                (action, Detection(f"{action} {when}", at, at + every, chance["probability"]))
            )
        else:
            cues.append((action, Detection(action, low, max(high, low + 1), chance["probability"])))
    return cues


def _eaf(forecasts: Sequence[Forecast], file: Path) -> str:
    tiers: dict[str, list[Segment]] = {}
    for action, (text, start, end, chance) in _cues(forecasts):
        tiers.setdefault(action, []).append(Segment(f"{text} ({chance:.2f})", start, end))
    return eaf_text(tiers, file)


def forecast_all(
    run: Run, videos: Mapping[int, Sequence[Video]], timing: Timing, draw: Draw, device: str
) -> list[Forecast]:
    """`videos` are by the fold whose model is to forecast."""
    cuts = {v.name: timing.cuts(v.name, v.duration) for own in videos.values() for v in own}
    drawn_in_all = draw.n * sum(map(len, cuts.values()))
    require_at_most(
        drawn_in_all, MAX_FORECAST_FUTURES, "futures", "This command", "lower --n, or raise --every"
    )

    # Imported late, so that a mistake is reported at once.
    from antcli.engine.models import load_model
    from antcli.methods.anticipation.model import AnticipationModel
    from antcli.methods.anticipation.sampler import Sampler, observe_at
    from antcli.methods.anticipation.seconds import Ticker
    from antcli.nn.devices import choose_device
    from antcli.nn.workers import workers

    target, ticker = choose_device(device), Ticker(run.recipe(AnticipationRecipe).data)
    forecasts, names = [], run.record.classes.names
    with workers(target) as pool, progress("Sampling", sum(map(len, cuts.values()))) as advance:
        for split, own in videos.items():
            model = load_model(run.model_path(split), target, AnticipationModel)
            sampler = Sampler(model, draw.steps, draw.seed)
            for video in own:
                seen = list(observe_at(model, video, cuts[video.name]))
                if not len(seen[-1].condition):
                    log.warning(
                        "No feature row of %s ends before the cut, so it is unseen.", video.name
                    )
                drawn = counted(sampler.draw(seen, draw.n, pool), advance)
                for at, (_, grid, *_), labels in zip(cuts[video.name], seen, drawn, strict=True):
                    edges = ticker.edges(grid, draw.n)
                    edges[:, grid.observed], edges[:, -1] = at, at + timing.horizon
                    edges = edges.clip(max=at + timing.horizon)
                    forecasts.append(
                        Forecast(
                            video.name, at, timing.horizon, names, labels, edges, grid.observed
                        )
                    )
    return forecasts
