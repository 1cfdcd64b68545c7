"""The GPU back ends: on a GPU if there is one, and as far as possible without."""

import ast
import os
import subprocess
import sys
import tarfile
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
import torch

import antcli
from antcli.nn.scan import choice, reference
from tests.builders import TINY
from tests.test_fused_blocks import assert_blocks_match_the_layers
from tests.test_scan import assert_matches_reference, make_inputs

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def check_triton_on_tiny_inputs():
    assert_matches_reference(make_inputs([10, 1], width=16, padding=1, seed=1), [10, 1], "triton")
    assert_matches_reference(make_inputs([2], directions=1, width=16), [2], "triton")
    backend = import_module("antcli.nn.scan.triton")
    backend.FEW_SEQUENCES_TILE = backend.SAMPLING_TILE | {"chunk": 4, "tile": 32}
    backend.PRODUCT_TILE |= {"chunk": 16}
    assert_blocks_match_the_layers([17, 2], "triton", width=32, blocks=2, bidirectional=1)


def test_triton_matches_the_reference_in_its_interpreter():
    pytest.importorskip("triton")
    # Triton reads the variable when it is imported.
    subprocess.run(
        [sys.executable, "-c", f"import {__name__} as t; t.check_triton_on_tiny_inputs()"],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        cwd=Path(__file__).parents[1],
        check=True,
    )


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize(
    ("name", "tile"),
    [
        ("convolve_forward", "CONVOLVE_TILE"),
        ("convolve_backward", "CONVOLVE_TILE"),
        ("scan_forward", "SAMPLING_TILE"),
        ("scan_backward", "TRAINING_TILE"),
        ("project", "PRODUCT_TILE"),
        ("select", "PRODUCT_TILE"),
    ],
)
def test_triton_compiles_ahead_of_time(name, tile, capability, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    backend = import_module("antcli.nn.scan.triton")
    kernel = (vars(backend.triton_kernels) | vars(backend.triton_block_kernels))[name]
    sizes = {"channels": 128, "width": 64, "rank": 4, "directions": 2, "taps": 3, "states": 16}
    sizes |= dict.fromkeys(["training", "shared_rates", "has_next"], True)
    sizes |= getattr(backend, tile) | {"precision": backend.PRODUCT_PRECISION}
    types = {"lengths": "*i64", "rows": "i32"} | dict.fromkeys(sizes, "constexpr")
    source = triton.compiler.ASTSource(
        kernel,
        {argument: types.get(argument, "*fp32") for argument in kernel.arg_names},
        {argument: sizes[argument] for argument in kernel.arg_names if argument in sizes},
    )
    options = {key: value for key, value in sizes.items() if key.startswith("num_")}
    target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
    compiled = triton.compile(source, target, backend.COMPILE_OPTIONS | options)
    assert "fma.rn.f32" in compiled.asm["ptx"]
    assert f"sm_{capability}" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= 99 * 1024  # what the smallest cards since Ampere have


@pytest.fixture
def mamba_ssm_on_cpu(mamba_ssm_source, monkeypatch):
    """The package cannot be imported without CUDA, so its reference function stands in for it."""
    einops = pytest.importorskip("einops")
    with tarfile.open(mamba_ssm_source) as archive:
        (name,) = (n for n in archive.getnames() if n.endswith("ops/selective_scan_interface.py"))
        tree = ast.parse(archive.extractfile(name).read())
    tree.body = [node for node in tree.body if getattr(node, "name", "") == "selective_scan_ref"]
    scope = {"torch": torch, "F": torch.nn.functional} | vars(einops)
    exec(compile(tree, name, "exec"), scope)
    interface = SimpleNamespace(selective_scan_fn=scope["selective_scan_ref"])
    monkeypatch.setitem(sys.modules, "mamba_ssm.ops.selective_scan_interface", interface)
    monkeypatch.delitem(sys.modules, "antcli.nn.scan.mamba_ssm", raising=False)
    yield
    del sys.modules["antcli.nn.scan.mamba_ssm"]


@pytest.mark.parametrize(("directions", "seed"), [(1, 0), (2, 0), (2, 1)])
def test_the_mamba_ssm_adapter_matches_the_reference(mamba_ssm_on_cpu, directions, seed):
    lengths = [1, 20, 7]
    inputs = make_inputs(lengths, directions, padding=1, seed=seed)
    assert_matches_reference(inputs, lengths, "mamba_ssm")


@pytest.fixture
def pretend(monkeypatch):
    """Offers the CPU the given functions as its back ends, best first."""

    def offer(**scans):
        for name, scan in scans.items():
            module = ModuleType(name)
            module.scan = scan
            monkeypatch.setitem(sys.modules, f"antcli.nn.scan.{name}", module)
        monkeypatch.setitem(choice._CANDIDATES, "cpu", tuple(scans))
        choice.device_backend.cache_clear()
        choice.fault.cache_clear()

    yield offer
    choice.device_backend.cache_clear()
    choice.fault.cache_clear()


def _crashes(*inputs):
    raise RuntimeError("no kernel image")


def _has_a_wrong_gradient(x, *others):
    return reference.scan(2 * x - x.detach(), *others)


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (_crashes, "no kernel image"),
        (_has_a_wrong_gradient, "differs from the reference"),
        (lambda *inputs: reference.scan(*inputs) * torch.nan, "differs from the reference"),
        (lambda *inputs: import_module("absent"), "needs absent"),
    ],
)
def test_a_back_end_that_fails_its_trial_is_not_used(pretend, broken, reason):
    pretend(triton=broken, mamba_ssm=reference.scan)
    with torch.inference_mode():
        assert choice.best_backend(torch.zeros(1, 1, 32)) == "mamba_ssm"
    first, second, *_ = antcli.check().backends
    assert reason in first["reason"]
    assert (first["used"], second["used"]) == (False, True)


def test_check_names_the_back_end(shell):
    assert "cpu,true,matches the reference" in shell("check", "--format", "csv")


@needs_cuda
@pytest.mark.parametrize("backend", ["triton", "mamba_ssm"])
@pytest.mark.parametrize("lengths", [[1], [17], [1, 33, 8, 3], [700, 411]])
def test_gpu_back_ends_match_the_reference(backend, lengths):
    pytest.importorskip(backend)
    assert_matches_reference(make_inputs(lengths, padding=2, seed=1), lengths, backend, "cuda")


@needs_cuda
@pytest.mark.parametrize("width", [32, 64, 128])
@pytest.mark.parametrize("lengths", [[1], [700, 411], [1, 33, 8, 3, 64, 65, 16, 17, 130]])
def test_fused_gpu_kernels_match_the_layers(lengths, width):
    assert_blocks_match_the_layers(lengths, "triton", "cuda", width=width, bidirectional=2)


@needs_cuda
def test_a_gpu_draws_the_cpus_futures(project):
    run = antcli.train("manta-fast-direct", overrides=TINY, device="cuda")
    on_gpu = antcli.sample(run=run, alpha=0.3, device="cuda").futures(0.3)
    for file in (run.folder / "futures").iterdir():
        file.unlink()
    on_cpu = antcli.sample(run=run, alpha=0.3, device="cpu").futures(0.3)
    assert all((on_cpu[video] == on_gpu[video]).mean() > 0.99 for video in on_cpu)
