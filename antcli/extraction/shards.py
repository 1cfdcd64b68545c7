"""Which share of the videos this process takes."""

import os
import re

from antcli.core.errors import AntcliError


def choose_shard(shard: str | None) -> tuple[int, int]:
    """(index, count) from "I/N"; for None, from the launcher's rank."""
    text = _launcher_rank() if shard is None else shard
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or int(match[1]) >= int(match[2]):
        raise AntcliError(f"--shard {text} is not valid; write I/N, with I from 0 to N - 1.")
    return int(match[1]), int(match[2])


def _launcher_rank() -> str:
    environment = os.environ
    if "RANK" in environment and "WORLD_SIZE" in environment:
        return f"{environment['RANK']}/{environment['WORLD_SIZE']}"
    # A batch script is told the job's task count too, but without srun it is the only process.
    is_batch_script = "SLURM_JOB_ID" in environment and "SLURM_STEP_ID" not in environment
    tasks = environment.get("SLURM_STEP_NUM_TASKS") or environment.get("SLURM_NTASKS")
    if tasks and "SLURM_PROCID" in environment and not is_batch_script:
        return f"{environment['SLURM_PROCID']}/{tasks}"
    return "0/1"
