"""Choosing a backend by name."""

import importlib.util
import logging
from pathlib import Path

from lf_perception.errors import BackendError, InputError
from lf_perception.inference.contract import Backend

NAMES = ("auto", "cpu", "cpu-fp32", "cuda", "cuda-fp32", "tensorrt", "tensorrt-fp32")
_GPU_DEVICES = ("nvidia[0-9]*", "nvgpu", "nvhost-gpu")
"""The device files of a desktop GPU, and of a Jetson's."""

_REMEDIES = {
    "tensorrt": "Install TensorRT 10.3 or later and cuda-bindings; on a Jetson, create the venv with "
    "--system-site-packages.",
    "cuda": "Install onnx and a build of torch 2.9 or later that supports this GPU's driver.",
}
_log = logging.getLogger(__name__)


def _find_missing_modules(*modules: str) -> str | None:
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    return f"Python cannot import {' or '.join(missing)}" if missing else None


def _find_torch_problem() -> str | None:
    """Return why the backend cuda cannot start, or None if it can. Imports torch."""
    if problem := _find_missing_modules("torch", "onnx"):
        return problem
    try:
        from lf_perception.inference.torch_backend import find_cuda_problem
    except (ImportError, OSError) as error:  # torch raises OSError for a missing shared library.
        return f"importing torch and onnx failed ({error})"
    return find_cuda_problem()


def gpu_present() -> bool:
    """Whether this machine has an NVIDIA GPU, usable or not."""
    return any(any(Path("/dev").glob(pattern)) for pattern in _GPU_DEVICES)


def choose_backend() -> tuple[str, str]:
    """Return the name that ``auto`` stands for on this machine, and the reason."""
    if not gpu_present():
        return "cpu", "no NVIDIA GPU found"
    if not (tensorrt_problem := _find_missing_modules("tensorrt", "cuda")):
        return "tensorrt", "an NVIDIA GPU and TensorRT were found"
    if not (torch_problem := _find_torch_problem()):
        return "cuda", f"an NVIDIA GPU and PyTorch were found, and {tensorrt_problem}"
    reason = f"the NVIDIA GPU is UNUSED, as {tensorrt_problem}, and {torch_problem}"
    _log.warning(
        "Running on the CPU: %s. %s Or, for the backend 'cuda': %s Or choose the backend 'cpu'.",
        reason,
        _REMEDIES["tensorrt"],
        _REMEDIES["cuda"],
    )
    return "cpu", reason


def _make_start_error(name: str, problem: object) -> BackendError:
    remedy = _REMEDIES[name.removesuffix("-fp32")]
    return BackendError(f"The backend {name} cannot start: {problem}. {remedy} Or choose the backend 'cpu'.")


def check_backend_name(name: str) -> None:
    """Refuse an unknown one."""
    if name not in NAMES:
        raise InputError(f"backend must be one of {', '.join(NAMES)}, not {name!r}.")


def with_reason(name: str, reason: str) -> str:
    """As commands and diagnostics show a backend."""
    return f"{name} ({reason})"


def open_backend(name: str) -> tuple[Backend, str]:
    """The backend, and why it was taken. One that fails raises an error: no other is tried."""
    check_backend_name(name)
    name, reason = choose_backend() if name == "auto" else (name, "chosen by name")
    _log.info("Backend %s: %s.", name, reason)
    if name.startswith("cpu"):
        from lf_perception.inference.cpu import CpuBackend

        return CpuBackend(exact=name != "cpu"), reason
    if name.startswith("cuda"):
        if problem := _find_torch_problem():
            raise _make_start_error(name, problem)
        from lf_perception.inference.torch_backend import TorchBackend

        return TorchBackend(half=name == "cuda"), reason
    try:
        import tensorrt

        from lf_perception.inference.tensorrt_backend import TensorRtBackend
    except ImportError as error:
        raise _make_start_error(name, error) from error
    return TensorRtBackend(tensorrt, half=name == "tensorrt"), reason
