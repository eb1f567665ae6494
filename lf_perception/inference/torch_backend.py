"""The backend ``cuda``: ONNX graphs run by PyTorch and replayed as CUDA graphs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from lf_perception.errors import BackendError
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.inference.graph_capture import pause_garbage_collection
from lf_perception.inference.torch_operators import get_torch_dtype
from lf_perception.inference.torch_program import TorchProgram


def find_cuda_problem() -> str | None:
    """Return why this installation of torch cannot run the backend, or None if it can."""
    if not hasattr(torch.backends.cudnn, "conv"):
        return f"torch {torch.__version__} is older than 2.9"
    return None if torch.cuda.is_available() else f"torch {torch.__version__} finds no usable CUDA device"


def _get_device_tensor(buffer: Buffer) -> Tensor:
    """Return a view of the device memory of ``buffer``, which may be a slice of its owner."""
    storage = cast(Tensor, buffer.owner)
    offset = (buffer.address - storage.data_ptr()) // buffer.host.itemsize
    return storage[offset : offset + buffer.host.size].view(buffer.host.shape)


def _get_device_tensors(buffers: Mapping[str, Buffer]) -> dict[str, Tensor]:
    return {name: _get_device_tensor(buffer) for name, buffer in buffers.items()}


def _copy_tensors(pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
    for destination, source in pairs:
        destination.copy_(source, non_blocking=True)


@contextmanager
def _use_exact_fp32(device: torch.device) -> Iterator[None]:
    """Disable autocast and TF32, whose 10-bit mantissa would corrupt packed colours and pixel coordinates."""
    with ExitStack() as stack:
        for settings in (torch.backends.cuda.matmul, cast(Any, torch.backends.cudnn).conv):
            stack.callback(setattr, settings, "fp32_precision", settings.fp32_precision)
            settings.fp32_precision = "ieee"
        stack.enter_context(torch.autocast(device.type, enabled=False))
        yield


class TorchBackend:
    """Each plan is its uploads, one CUDA graph and its downloads, on one stream.

    With ``device="cpu"`` the same code runs eagerly, on device buffers that are separate from the host arrays.
    """

    on_gpu = True

    def __init__(self, half: bool, device: str = "cuda") -> None:
        self.name, self._half, self._device = "cuda" if half else "cuda-fp32", half, torch.device(device)
        self._stream = torch.cuda.Stream(self._device) if self._device.type == "cuda" else None
        self._programs: dict[str, TorchProgram] = {}
        self._first_graph: torch.cuda.CUDAGraph | None = None
        """Keeps alive the memory pool that all graphs share. They never overlap, and leave no tensor in it."""

    @contextmanager
    def _use_stream(self) -> Iterator[None]:
        """Enqueue the block's work on this backend's stream, and wait for its completion."""
        try:
            if self._stream is None:
                yield
                return
            with torch.cuda.stream(self._stream):
                yield
            self._stream.synchronize()
        except torch.OutOfMemoryError as error:
            raise BackendError(
                f"The backend {self.name} ran out of GPU memory. Use smaller images or a narrower range."
            ) from error

    @torch.inference_mode(False)  # A tensor created in a caller's inference mode would be read-only outside it.
    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, transferred: bool = True) -> Buffer:
        """See ``Backend``."""
        with self._use_stream():
            storage = torch.zeros(math.prod(shape), dtype=get_torch_dtype(dtype), device=self._device)
        if transferred and self._stream is not None:
            host = torch.zeros(shape, dtype=storage.dtype, device="cpu", pin_memory=True).numpy()
        else:
            host = np.zeros(shape, dtype)
        return Buffer(host, storage.data_ptr(), storage)

    def constant(self, values: NDArray[Any]) -> Buffer:
        """See ``Backend``."""
        buffer = self.allocate(values.shape, values.dtype, transferred=False)
        buffer.host[...] = values
        with self._use_stream():
            _get_device_tensor(buffer).copy_(torch.from_numpy(buffer.host))
        return buffer

    def _load_program(self, call: Call) -> TorchProgram:
        call = call.to_half_precision() if self._half else call
        if call.key not in self._programs:
            with self._use_stream():
                self._programs[call.key] = TorchProgram(call.graph.path, call.shapes, self._device)
        return self._programs[call.key]

    def _capture_graph(self, compute: Callable[[], None]) -> Callable[[], None]:
        """Return a function that enqueues the kernels of ``compute``, which must have run once on this stream."""
        graph, pool = torch.cuda.CUDAGraph(), None if self._first_graph is None else self._first_graph.pool()
        with (
            self._use_stream(),
            pause_garbage_collection(),
            torch.cuda.graph(graph, pool=pool, stream=self._stream, capture_error_mode="thread_local"),
        ):
            compute()
        if self._first_graph is None:
            self._first_graph = graph
        return graph.replay

    @torch.inference_mode(False)
    def plan(self, calls: Sequence[Call], uploads: Sequence[Buffer] = (), downloads: Sequence[Buffer] = ()) -> Plan:
        """See ``Backend``."""
        steps = [
            (self._load_program(call), _get_device_tensors(call.inputs), _get_device_tensors(call.outputs))
            for call in calls
        ]
        upload_pairs = [(_get_device_tensor(buffer), torch.from_numpy(buffer.host)) for buffer in uploads]
        download_pairs = [(torch.from_numpy(buffer.host), _get_device_tensor(buffer)) for buffer in downloads]

        def compute() -> None:
            with _use_exact_fp32(self._device):
                for program, inputs, outputs in steps:
                    program.run(inputs, outputs)

        with self._use_stream():  # cuDNN and cuBLAS create their handles and workspaces in this warm-up run.
            _copy_tensors(upload_pairs)
            compute()
        launch = self._capture_graph(compute) if steps and self._stream is not None else compute

        def run_plan() -> None:
            with self._use_stream():
                _copy_tensors(upload_pairs)
                launch()
                _copy_tensors(download_pairs)

        vars(run_plan)["tensors"] = steps  # A CUDA graph holds only their addresses.
        return run_plan
