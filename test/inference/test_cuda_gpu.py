"""The backend cuda on a GPU, against itself in fp32 on torch's CPU device. These also run with --noconftest."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.inference.backends import gpu_present, open_backend

from support import backend_comparison
from support.scenes import POSITIONS, RANGE, photograph, steps

if not gpu_present():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA build of torch")


@pytest.fixture
def reference_backend():
    from lf_perception.inference.torch_backend import TorchBackend

    return TorchBackend(half=False, device="cpu")


@pytest.mark.parametrize(("name", "preset"), [("cuda-fp32", "fast"), ("cuda", "fast"), ("cuda", "quality")])
def test_array_depth_and_views_match_the_cpu_device(name, preset, reference_backend):
    backend_comparison.compare_array_reconstructors(open_backend(name)[0], reference_backend, preset=preset)


@pytest.mark.parametrize("name", ["cuda-fp32", "cuda"])
def test_focal_depth_and_views_match_the_cpu_device(name, reference_backend):
    backend_comparison.compare_focal_reconstructors(open_backend(name)[0], reference_backend)


def test_rig_pipeline_rectifies_on_the_gpu_and_survives_a_lost_camera(reference_backend, tmp_path):
    backend_comparison.compare_rig_pipelines(open_backend("cuda")[0], reference_backend, tmp_path)


def test_replays_are_repeatable_from_another_thread_and_allocate_no_memory():
    size = backend_comparison.SIZE
    views, _ = photograph(steps(), POSITIONS[:2], size, 110)
    reconstructor = lfp.ArrayReconstructor(POSITIONS[:2], size, RANGE, [(0.05, 0)], backend="cuda")
    expected = reconstructor(views)
    gc.collect()
    allocation_count = torch.cuda.memory_stats()["allocation.all.allocated"]
    with ThreadPoolExecutor(1) as executor:
        other, repeated = executor.map(reconstructor, (255 - views, views))
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocation_count
    assert not np.array_equal(other.views, expected.views)
    np.testing.assert_allclose(repeated.disparity, expected.disparity, atol=0.1)
    np.testing.assert_allclose(repeated.views, expected.views, atol=1)
