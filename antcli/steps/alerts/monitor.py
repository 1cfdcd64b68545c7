"""Raising alerts about a video while it is tracked."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

from antcli.core.alerts import FALSE_ALARMS, Alert, checked_rate
from antcli.core.clock import clock_text
from antcli.data.video import Video
from antcli.steps.alerts.cycle import Suspicion
from antcli.steps.alerts.judge import Judge
from antcli.steps.model import StepsModel
from antcli.steps.tracker import Tracked, Tracker
from antcli.tasks.segmentation.requests import AlertsRequest


class Monitor:
    """Give it every result of a new `tracker`, in order, and call `finish` at the end.

        alerts = monitor.follow(tracker.push(rows))
        alerts = monitor.follow(*tracker.skip(count))

    `false_alarms` is the number of alerts that a recording without mistakes may get on average.
    """

    def __init__(
        self,
        model: StepsModel,
        tracker: Tracker,
        classes: Sequence[str],
        false_alarms: float = FALSE_ALARMS,
    ) -> None:
        self._norm, self._classes = model.norm.get(), classes
        self._thresholds = model.thresholds.get().at(checked_rate(false_alarms))
        self._judge = Judge(self._norm, tracker.timeline)
        self._raised: dict[tuple[str, int], int] = {}  # the latest occasion of each kind and step

    def follow(self, *parts: Tracked) -> list[Alert]:
        """Return the alerts that these rows raise, in time order."""
        return self._alerts(chain.from_iterable(map(self._judge.follow, parts)))

    def finish(self) -> list[Alert]:
        """Return the alerts that only the end of the recording shows."""
        return self._alerts((self._judge.time, each) for each in self._judge.finish())

    def _alerts(self, suspicions: Iterable[tuple[float, Suspicion]]) -> list[Alert]:
        alerts = []
        for time, each in suspicions:
            key = each.kind, each.step
            if each.score > self._thresholds[each.kind] and self._raised.get(key) != each.occasion:
                self._raised[key] = each.occasion
                action = self._classes[each.step] if each.step >= 0 else None
                alerts.append(Alert(time, each.kind, action, self._message(each)))
        return alerts

    def _message(self, suspicion: Suspicion) -> str:
        step, other = (f"'{self._classes[each]}'" for each in (suspicion.step, suspicion.other))
        match suspicion.kind:
            case "skipped" if suspicion.other >= 0:
                return f"The step {step} was skipped; it should have come before {other}."
            case "skipped":
                return f"The work ended without the step {step}."
            case "out_of_order" if suspicion.is_early:
                return f"The step {step} came too early; it usually comes after {other}."
            case "out_of_order":
                return f"The step {step} came too late; it usually comes before {other}."
            case "overdue":
                usual = math.exp(self._norm.log_medians[suspicion.step])
                lasted, usually = map(clock_text, (suspicion.lasted, usual))
                return f"The step {step} has lasted {lasted}; it usually takes {usually}."
        return "The footage is unlike the training videos, so steps cannot be followed."


def replay(
    model: StepsModel, classes: Sequence[str], video: Video, request: AlertsRequest
) -> list[Alert]:
    """Return the alerts that watching the whole of `video` raises."""
    tracker = Tracker(model, video.time_base)
    monitor, alerts = Monitor(model, tracker, classes, request.false_alarms), []
    for rows in tracker.pooling.chunks(0, video.rows):
        alerts += monitor.follow(tracker.push(video.read(rows)))
    return alerts + monitor.finish()
