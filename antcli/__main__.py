"""The process behind `antcli` and `python -m antcli`."""

import atexit
import gc
import os
import sys

lazy from antcli.cli.app import main

_MANY_MODULES = 20


def _spare_imports() -> None:
    """Keep the garbage collector off what large imports have made, which lasts anyway."""
    known = 0

    def before_collecting(phase: str, details: object) -> None:
        nonlocal known
        if phase == "start" and len(sys.modules) >= known + _MANY_MODULES:
            known = len(sys.modules)
            gc.freeze()

    gc.set_threshold(100_000, 20, 100)
    gc.callbacks.append(before_collecting)


def run() -> None:
    # Importing torch makes a million lasting objects. Searching them for garbage again and again,
    # and taking them apart at exit, would add up to a second to every command.
    _spare_imports()
    # Each library would read every installed package's metadata, for plug-ins that go unused.
    os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    code: object = None

    @atexit.register  # before any library's, so it runs after them all
    def leave() -> None:
        if isinstance(code, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)

    try:
        main()
    except SystemExit as stop:
        code = stop.code
        raise


if __name__ == "__main__":
    run()
