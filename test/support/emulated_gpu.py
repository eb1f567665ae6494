"""A stand-in for a GPU, to test the TensorRT backend's own logic on machines without one.

Device memory is separate from the host's and starts as garbage. Queued work happens only when the
stream is waited for. Engines compute on the CPU. So a missing copy or wait gives wrong results here too.
"""

import ctypes
import json
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from cuda.bindings import runtime

from lf_perception.inference import cuda, tensorrt_backend
from lf_perception.inference.contract import Buffer, Call
from lf_perception.inference.cpu import CpuBackend
from lf_perception.inference.model_folder import Graph, sha256

ACTIVATION_BYTES = 12345


class EmulatedGpu:
    def __init__(self, monkeypatch):
        self.memory, self.queue, self.recording = {}, [], None
        self.built, self.launches, self.corrupt = [], 0, None
        """``corrupt(output_name, values)`` replaces what an engine writes."""
        self.name, self.captures_engines = b"Emulated", True
        self.trt = SimpleNamespace(
            __version__="10.3.0",
            Logger=_Logger,
            Runtime=lambda logger: self,
            ExecutionContextAllocationStrategy=SimpleNamespace(USER_MANAGED=object()),
        )
        handlers = {name: self._succeeding(getattr(self, name)) for name in dir(self) if name.startswith("cuda")}
        assert all(hasattr(runtime, name) for name in handlers)
        monkeypatch.setattr(cuda, "runtime", SimpleNamespace(**vars(runtime) | handlers))
        monkeypatch.setattr(tensorrt_backend, "compile_engine", self._compile)

    def backend(self, half=True):
        return tensorrt_backend.TensorRtBackend(self.trt, half)

    @staticmethod
    def _succeeding(function):
        return lambda *arguments: (runtime.cudaError_t.cudaSuccess, function(*arguments))

    def submit(self, work):
        (self.queue if self.recording is None else self.recording).append(work)

    def check_range(self, address, size):
        assert any(
            start <= address and address + size <= start + len(block) for start, block in self.memory.copy().items()
        )

    def cudaGetDeviceProperties(self, device):
        return SimpleNamespace(name=self.name, major=8, minor=7)

    def cudaStreamCreateWithFlags(self, flags):
        return 7

    def cudaMalloc(self, size):
        assert self.recording is None
        block = np.full(size + 256, 0xFF, np.uint8)
        block = block[-block.ctypes.data % 256 :][:size]
        self.memory[block.ctypes.data] = block
        return block.ctypes.data

    def cudaHostAlloc(self, size, flags):
        return self.cudaMalloc(size)

    def cudaFree(self, address):
        del self.memory[address]

    cudaFreeHost = cudaFree

    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        self.check_range(to if kind == runtime.cudaMemcpyKind.cudaMemcpyHostToDevice else source, size)
        self.submit(lambda: ctypes.memmove(to, source, size))

    def cudaStreamSynchronize(self, stream):
        assert self.recording is None
        while self.queue:
            self.queue.pop(0)()

    def cudaStreamBeginCapture(self, stream, mode):
        self.recording = []

    def cudaStreamEndCapture(self, stream):
        graph, self.recording = self.recording, None
        return graph

    def cudaGraphInstantiate(self, graph, flags):
        return tuple(graph)

    def cudaGraphLaunch(self, graph, stream):
        self.launches += 1
        self.queue.extend(graph)

    def cudaGraphDestroy(self, handle):
        pass

    cudaGraphExecDestroy = cudaStreamDestroy = cudaGraphDestroy

    def _compile(self, trt, logger, path, shapes):
        self.built.append(Path(path).name)
        return json.dumps({"path": str(path), "shapes": shapes}).encode()

    def deserialize_cuda_engine(self, serialized):
        def create_execution_context(strategy):
            assert strategy is self.trt.ExecutionContextAllocationStrategy.USER_MANAGED
            return _Context(self, **json.loads(serialized))

        return SimpleNamespace(
            create_execution_context=create_execution_context, device_memory_size_v2=ACTIVATION_BYTES
        )


class _Logger:
    WARNING = 2

    def __init__(self, severity):
        pass


class _Context:
    def __init__(self, gpu, path, shapes):
        buffers = {name: Buffer(np.empty(shape, bool), 0) for name, shape in shapes.items()}
        self._network = CpuBackend().network(Call(Graph(Path(path), sha256(Path(path))), buffers, {}))
        self._gpu, self._addresses, self._activations = gpu, {}, None
        self._has_run = self._is_captured = False

    def set_device_memory(self, address, size):
        assert size >= ACTIVATION_BYTES
        self._activations = address, size

    def set_tensor_address(self, name, address):
        assert not self._is_captured, "a captured context must not be modified"
        assert address % 256 == 0, "TensorRT needs aligned tensors"
        self._addresses[name] = address

    def _get_tensor(self, port):
        [name] = port.names & self._addresses.keys()
        address = self._addresses[name]
        dtype = port.element_type.to_dtype()
        size = int(np.prod(port.shape)) * dtype.itemsize
        self._gpu.check_range(address, size)
        return name, np.frombuffer((ctypes.c_uint8 * size).from_address(address), dtype).reshape(port.shape)

    def execute_async_v3(self, stream):
        assert not self._is_captured, "a captured context belongs to its CUDA graph"
        self._is_captured = self._gpu.recording is not None
        assert self._has_run or not self._is_captured, "a context must run once before it is captured"
        self._has_run = True
        get_context = weakref.ref(self)  # A CUDA graph does not keep its context alive.
        if self._gpu.captures_engines or not self._is_captured:
            self._gpu.submit(lambda: get_context().compute_outputs())
        return True

    def compute_outputs(self):
        self._gpu.check_range(*self._activations)
        results = self._network([self._get_tensor(port)[1] for port in self._network.inputs])
        for port in self._network.outputs:
            name, tensor = self._get_tensor(port)
            tensor[...] = self._gpu.corrupt(name, results[port]) if self._gpu.corrupt else results[port]
