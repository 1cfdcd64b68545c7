"""The steps and alerts of a video, as the events of `watch`."""

from collections.abc import Sequence

from antcli.core.alerts import Alert
from antcli.core.array_types import Floats32
from antcli.core.events import Event, alert_event, event
from antcli.core.timebase import TimeBase
from antcli.data.predictions import Forecast
from antcli.steps.alerts.monitor import Monitor
from antcli.steps.model import StepsModel
from antcli.steps.tracker import Tracker


class StepFollower:
    """A `Follower` that makes no forecasts."""

    def __init__(
        self, model: StepsModel, classes: Sequence[str], rows: TimeBase, false_alarms: float
    ) -> None:
        self.tracker, self.classes = Tracker(model, rows), classes
        self._monitor = Monitor(model, self.tracker, classes, false_alarms)
        self._reported = 0

    def push(self, rows: Floats32) -> list[Event]:
        return self._events(self._monitor.follow(self.tracker.push(rows)))

    def skip(self, count: int) -> list[Event]:
        return self._events(self._monitor.follow(*self.tracker.skip(count)))

    def finish(self) -> list[Event]:
        return self._events(self._monitor.finish())

    def forecast(self, at: float) -> Forecast | None:
        return None

    def _events(self, alerts: Sequence[Alert]) -> list[Event]:
        begun, self._reported = self.tracker.timeline[self._reported :], len(self.tracker.timeline)
        steps = [
            event("step", noticed, action=self.classes[step], start=round(float(start), 3))
            for step, start, noticed in begun
        ]
        return sorted([*steps, *map(alert_event, alerts)], key=lambda each: each["at"])
