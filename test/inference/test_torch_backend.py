"""The backend cuda on torch's CPU device, against OpenVINO in fp32."""

import subprocess
import sys

import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.inference import backends
from lf_perception.inference.cpu import CpuBackend
from lf_perception.inference.model_folder import open_model

from support import backend_comparison
from support.scenes import FORMAT_1, FORMAT_2, POSITIONS, RANGE

torch = pytest.importorskip("torch")
from lf_perception.inference import torch_backend  # noqa: E402
from lf_perception.inference.torch_backend import TorchBackend  # noqa: E402


@pytest.mark.parametrize(
    ("preset", "half"),
    [(open_model("fast").path, True), (open_model("quality").path, False), (FORMAT_1, False), (FORMAT_2, True)],
    ids=["fast", "quality", "format_1", "format_2"],
)
def test_array_depth_and_views_match_openvino(preset, half):
    backend_comparison.compare_array_reconstructors(TorchBackend(half, "cpu"), CpuBackend(), preset=preset)


@pytest.mark.parametrize("half", [False, True])
def test_focal_depth_and_views_match_openvino(half):
    backend_comparison.compare_focal_reconstructors(TorchBackend(half, "cpu"), CpuBackend())


def test_rig_pipeline_rectifies_on_the_device_and_survives_a_lost_camera(tmp_path):
    backend_comparison.compare_rig_pipelines(TorchBackend(False, "cpu"), CpuBackend(), tmp_path)


def test_the_callers_torch_modes_change_no_result_and_are_restored():
    def make_reconstructor():
        arguments = POSITIONS[:2], backend_comparison.SIZE, RANGE
        return backend_comparison.construct_with_backend(TorchBackend(False, "cpu"), lfp.ArrayReconstructor, *arguments)

    views = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)
    precision, expected = torch.backends.cudnn.conv.fp32_precision, make_reconstructor()(views)
    with torch.inference_mode():
        reconstructor = make_reconstructor()
    with torch.autocast("cpu"):
        np.testing.assert_array_equal(reconstructor(views).disparity, expected.disparity)
    assert torch.backends.cudnn.conv.fp32_precision == precision != "ieee"


def test_auto_chooses_cuda_without_tensorrt_only_if_torch_finds_the_gpu(monkeypatch):
    monkeypatch.setattr(backends, "gpu_present", lambda: True)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert backends.choose_backend()[0] == "cpu"
    with pytest.raises(lfp.BackendError, match=r"cuda cannot start: torch .* finds no usable CUDA device\. Install"):
        backends.open_backend("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch_backend, "TorchBackend", lambda half: TorchBackend(half, "cpu"))
    assert [backends.open_backend(name)[0].name for name in ("auto", "cuda-fp32")] == ["cuda", "cuda-fp32"]


@pytest.mark.skipif(backends.gpu_present(), reason="needs a machine without an NVIDIA GPU")
def test_auto_imports_neither_torch_nor_onnx_without_a_gpu():
    program = (
        "import sys; from lf_perception.inference.backends import open_backend; "
        "print(open_backend('auto')[0].name, 'torch' in sys.modules, 'onnx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["cpu", "False", "False"]
