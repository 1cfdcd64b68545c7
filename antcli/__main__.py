"""The process behind `antcli` and `python -m antcli`."""

import gc


def run() -> None:
    # Importing torch makes a million lasting objects. Searching them for garbage again and again,
    # and once more at exit, would add up to a second to every command.
    gc.set_threshold(100_000, 20, 100)
    from antcli.cli.app import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
