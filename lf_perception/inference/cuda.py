"""The little of the CUDA runtime that the TensorRT backend needs."""

import ctypes
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import runtime
from numpy.typing import DTypeLike

from lf_perception.errors import BackendError
from lf_perception.inference.contract import Buffer, Plan
from lf_perception.inference.graph_capture import pause_garbage_collection


def _call(name: str, *arguments: object) -> Any:
    try:
        status, *results = getattr(runtime, name)(*arguments)
    except RuntimeError as error:  # The bindings raise when there is no driver to load.
        raise BackendError(
            f"CUDA cannot start: {error}. Install the NVIDIA driver, or choose the backend 'cpu'."
        ) from error
    if status != runtime.cudaError_t.cudaSuccess:
        raise BackendError(
            f"{name} failed with {status.name}. Check the GPU's driver and free memory, or choose the backend 'cpu'."
        )
    return results[0] if results else None


class _Owned:
    """A CUDA resource that is released with this object."""

    def __init__(self, handle: Any, release: str) -> None:
        self.handle = handle
        weakref.finalize(self, getattr(runtime, release), handle).atexit = False


class Device:
    """The first GPU, with one stream."""

    def __init__(self) -> None:
        properties = _call("cudaGetDeviceProperties", 0)
        self.description = f"{properties.name.decode()} sm{properties.major}{properties.minor}"
        self._stream = _Owned(_call("cudaStreamCreateWithFlags", runtime.cudaStreamNonBlocking), "cudaStreamDestroy")
        self.stream = int(self._stream.handle)

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, pinned: bool) -> Buffer:
        """Device memory. An unpinned host array costs nothing until it is written."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = _Owned(_call("cudaMalloc", size), "cudaFree")
        if not pinned:
            return Buffer(np.empty(shape, dtype), int(memory.handle), memory)
        page_locked = _Owned(_call("cudaHostAlloc", size, runtime.cudaHostAllocDefault), "cudaFreeHost")
        block = (ctypes.c_uint8 * size).from_address(int(page_locked.handle))
        vars(block)["owner"] = page_locked
        return Buffer(np.ctypeslib.as_array(block).view(dtype).reshape(shape), int(memory.handle), memory)

    def upload(self, buffer: Buffer) -> None:
        """Queue a copy to the device."""
        kind = runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        _call("cudaMemcpyAsync", buffer.address, buffer.host.ctypes.data, buffer.host.nbytes, kind, self.stream)

    def download(self, buffer: Buffer) -> None:
        """Queue a copy to the host."""
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        _call("cudaMemcpyAsync", buffer.host.ctypes.data, buffer.address, buffer.host.nbytes, kind, self.stream)

    def wait(self) -> None:
        """Return when all that was queued is done."""
        _call("cudaStreamSynchronize", self.stream)

    @pause_garbage_collection()
    def record(self, enqueue: Callable[[], None]) -> Plan:
        """Capture what ``enqueue`` queues as a CUDA graph. It must have run once before."""
        _call("cudaStreamBeginCapture", self.stream, runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal)
        try:
            enqueue()
        finally:
            graph = _Owned(_call("cudaStreamEndCapture", self.stream), "cudaGraphDestroy")
        executable = _Owned(_call("cudaGraphInstantiate", graph.handle, 0), "cudaGraphExecDestroy")
        vars(executable)["buffers"] = enqueue  # The graph holds bare addresses.

        def replay() -> None:
            _call("cudaGraphLaunch", executable.handle, self.stream)
            self.wait()

        return replay
