"""What every command pays first; and which back end passes its trial on each device."""

import antcli
from benchmarks.measure import command, report


def run(folder):
    report("--help", min(command("antcli", "--help").seconds for _ in range(5)))
    cache = {"NUMBA_CACHE_DIR": str(folder)}
    first, second = (command("antcli", "check", **cache).seconds for _ in range(2))
    report("compiling every kernel, once", first - second)
    for row in antcli.check().backends:
        print(f"{row['device']}: {row['backend']} {row['reason']}{', and is used' * row['used']}")
