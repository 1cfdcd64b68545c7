"""From raw video to what happens next, and where actions are. Each command is one function here."""

from importlib import import_module
from typing import TYPE_CHECKING

from antcli.core.errors import AntcliError
from antcli.core.version import __version__

__all__ = [
    "AntcliError",
    "__version__",
    "check",
    "demo",
    "evaluate",
    "extract",
    "localize",
    "recipes",
    "report",
    "sample",
    "train",
]

if TYPE_CHECKING:
    from antcli.workflows.check import check
    from antcli.workflows.demo import demo
    from antcli.workflows.evaluate import evaluate
    from antcli.workflows.extract import extract
    from antcli.workflows.localize import localize
    from antcli.workflows.recipes import recipes
    from antcli.workflows.report import report
    from antcli.workflows.sample import sample
    from antcli.workflows.train import train
else:

    def __getattr__(name):
        """Workflows load on first use, which keeps `antcli --help` quick."""
        if name not in __all__:
            raise AttributeError(f"module 'antcli' has no attribute '{name}'")
        return getattr(import_module(f"antcli.workflows.{name}"), name)

    def __dir__():
        return __all__
