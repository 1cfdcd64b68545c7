"""What a command waits for before it answers."""

import logging
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import antcli
from antcli.runtime import kernels
from antcli.runtime.drivers import may_have_gpu
from tests.test_extending import antcli_process
from tests.test_format1 import STORED


def test_commands_without_a_network_do_not_import_torch(tmp_path):
    shutil.copytree(STORED, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    antcli.sample(run="manta-fast")
    codes = {
        "recipes manta": 0,
        "labels": 0,
        "extract videos": 0,  # They are all done.
        "extract videos --preset motion --out motion": 0,
        "sample --run manta-fast": 0,  # The futures are stored.
        "report --run manta-fast": 0,
        "extract missing.mp4": 2,
        "train manta --set no.key=1": 2,
        "sample missing.mp4 --run manta": 2,
        "localize missing.mp4 --run facnet": 2,
        "watch missing.mp4 --run manta": 2,
    }
    codes["check" + " --no-backends" * may_have_gpu()] = 0
    for command, code in codes.items():
        done = antcli_process(*command.split(), flags=["-X", "importtime"])
        names = {
            line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.split("\n")
        }
        assert done.returncode == code, command
        assert names & {"typer", "torch", "numba"} == {"typer"}, command


@pytest.mark.parametrize("is_writable", [True, False])
def test_compiling_is_announced_once_and_only_when_it_happens(caplog, monkeypatch, is_writable):
    source = Path("adding.py").absolute()
    source.write_text("def add(a, b):\n    return a + b\n")

    def messages_of_a_command():
        monkeypatch.setattr(kernels._announcer, "_has_spoken", False)
        caplog.clear()
        # numba keeps no cache for a function without a file.
        add = (
            runpy.run_path(source, run_name=__name__)["add"]
            if is_writable
            else eval("lambda a, b: a + b")
        )
        with caplog.at_level(logging.INFO, "antcli"):
            compiled = kernels.kernel(add)
            assert (compiled(1, 2), compiled(0.5, 0.25)) == (3, 0.75)
        return caplog.messages

    (message,) = messages_of_a_command()
    assert message.startswith("Compiling kernels")
    assert ("NUMBA_CACHE_DIR" in message) != is_writable
    assert messages_of_a_command() == ([] if is_writable else [message])


def test_check_tries_the_back_ends_for_programs_and_beside_a_gpu(shell, monkeypatch):
    shutil.copytree(STORED, Path(), copy_function=shutil.copyfile, dirs_exist_ok=True)
    tried = "matches the reference"
    monkeypatch.setattr("antcli.cli.check.may_have_gpu", lambda: False)
    assert "the back end is cpu" in shell("check")
    assert tried in shell("check", "--backends")
    assert tried in shell("check", "--format=json")
    monkeypatch.setattr("antcli.cli.check.may_have_gpu", lambda: True)
    assert tried in shell("check")
    assert tried not in shell("check", "--no-backends")


_OPTIMISING = """
import sys, torch
from antcli.runtime import optimisers

def fitted(kind, **options):
    x = torch.ones(3, requires_grad=True)
    optimiser = kind([x], **options)

    def loss():
        optimiser.zero_grad()
        (total := (x - torch.arange(3)).pow(4).sum()).backward()
        return total.detach()

    for _ in range(3):
        optimiser.step(loss)
        optimiser.load_state_dict(optimiser.state_dict())
    return x.tolist()

def both(module):
    return fitted(module.Adam, fused=True), fitted(module.LBFGS, max_iter=2)

ours = both(optimisers)
assert "torch._dynamo" not in sys.modules
assert ours == both(torch.optim)
"""


def test_the_optimisers_are_torchs_without_its_compiler():
    subprocess.run([sys.executable, "-c", _OPTIMISING], check=True)
