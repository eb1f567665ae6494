import functools
import json
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.evaluation.scores import psnr_y
from lf_perception.inference.cpu import CpuBackend
from lf_perception.inference.engine_cache import cache_folder
from lf_perception.inference.model_folder import open_model
from lf_perception.inference.runtime import openvino

from support.scenes import POSITIONS, RANGE, SIZE, photograph, steps

TARGET = (0.05, 0.04)


@pytest.fixture(scope="module")
def shot():
    return photograph(steps(), [*POSITIONS, TARGET])


def reconstruct(shot, preset, backend):
    return lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, [TARGET], preset=preset, backend=backend)(shot[0][:4])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is for x86")
@pytest.mark.parametrize(
    "preset", ["fast_multiview", "quality_multiview", open_model("fast").path], ids=lambda p: Path(p).name
)
def test_int8_is_as_right_as_fp32(shot, preset):
    views, truth = shot
    narrow, exact = (reconstruct(shot, preset, backend) for backend in ("cpu", "cpu-fp32"))
    assert not np.array_equal(narrow.disparity, exact.disparity)
    wrong = [np.mean((np.abs(r.disparity - truth[0]) * 0.11 > 1) & (r.confidence > 0.75)) for r in (narrow, exact)]
    assert wrong[0] < wrong[1] + 0.001
    assert np.mean(narrow.confidence > 0.75) > np.mean(exact.confidence > 0.75) - 0.01
    assert psnr_y(narrow.views, views[4:], 8) > psnr_y(exact.views, views[4:], 8) - 0.2


def test_a_folder_without_byte_ranges_runs_in_fp32(shot, tmp_path):
    manifest = shutil.copytree(open_model("fast").path, tmp_path / "model") / "manifest.json"
    manifest.write_text(json.dumps({k: v for k, v in json.loads(manifest.read_text()).items() if k != "byte_ranges"}))
    older, exact = reconstruct(shot, manifest.parent, "cpu"), reconstruct(shot, open_model("fast").path, "cpu-fp32")
    assert np.array_equal(older.disparity, exact.disparity)


@pytest.fixture
def start(private_engine_cache, compile_each_network_once, monkeypatch):
    """Starts a small reconstructor as a new process would. Gives its disparity, and how many graphs it compiled."""
    views, compiled, compile_model = photograph(steps(), POSITIONS[:2], (96, 64), 110)[0], [], CpuBackend.compiled
    monkeypatch.setattr(CpuBackend, "network", compile_each_network_once)
    monkeypatch.setattr(CpuBackend, "compiled", lambda *job: compiled.append(job) or compile_model(*job))

    def run():
        compiled.clear()
        return lfp.ArrayReconstructor(POSITIONS[:2], (96, 64), RANGE, backend="cpu")(views).disparity, len(compiled)

    return run


def test_a_second_start_compiles_only_what_is_damaged_and_gives_the_same_depth(start):
    first, count = start()
    assert count == 2
    smaller = min(cache_folder().glob("*.compiled"), key=lambda path: path.stat().st_size)
    smaller.write_bytes(smaller.read_bytes()[:-3])
    second, count = start()
    assert count == 1
    assert np.array_equal(first, second)


def test_an_unwritable_cache_does_not_stop_the_cpu(start, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LFP_CACHE", str(tmp_path / "file" / "cache"))
    assert np.isfinite(start()[0]).all()


def test_a_sum_too_long_for_the_registers_of_avx2_still_compiles():
    """Stored folders of format 2 multiply descriptors like this."""
    ops, rng = openvino.opset13, np.random.default_rng(0)
    digits = rng.integers(8, size=(2, 8, 3, 16, 16))
    rests = inputs = [ops.parameter([3, 16, 16], np.float32) for _ in digits]
    eighth, eight, middle = (ops.constant(np.float32(value)) for value in (1 / 8, 8, 3.5))
    terms = []
    for _ in range(8):
        uppers = [ops.floor(rest * eighth) for rest in rests]
        own, seen = (rest - upper * eight - middle for rest, upper in zip(rests, uppers, strict=True))
        rests, terms = uppers, [*terms, own * seen]
    network = CpuBackend().compiled(openvino.Model([functools.reduce(ops.add, terms)], inputs))
    numbers = np.einsum("sd...,d->s...", digits, 8 ** np.arange(8)).astype(np.float32)
    assert np.array_equal(network(list(numbers))[0], (digits - 3.5).prod(0).sum(0))
