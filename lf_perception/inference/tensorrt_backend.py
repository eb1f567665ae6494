"""The GPU backend, on TensorRT."""

import itertools
import logging
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lf_perception.errors import BackendError
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.inference.cuda import Device
from lf_perception.inference.dataflow import Step, copy_calls, trace_dependencies
from lf_perception.inference.engine_cache import Entry
from lf_perception.inference.output_validation import find_mismatch
from lf_perception.inference.tensorrt_compiler import compile_engine

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Engine:
    handle: Any
    activations: Buffer
    """Shared by all contexts of the engine, which run one after another on one stream."""


@dataclass(frozen=True)
class _BoundCall:
    """A call with an execution context of its own: rebinding a context invalidates its CUDA graph."""

    context: Any
    call: Call
    engine: _Engine


@dataclass(eq=False)
class _RecordedPlan:
    steps: list[Step]
    replay: Plan
    clock: "itertools.count[int]"
    last_run: int

    def __call__(self) -> None:
        self.last_run = next(self.clock)
        self.replay()


class TensorRtBackend:
    """Each plan is one CUDA graph. An engine is stored only after it has agreed with the CPU."""

    on_gpu = True

    def __init__(self, trt: ModuleType, half: bool) -> None:
        if tuple(int(part) for part in trt.__version__.split(".")[:2]) < (10, 3):
            raise BackendError(
                f"TensorRT {trt.__version__} is too old. Install 10.3 or later, or choose the backend 'cpu'."
            )
        self.name = "tensorrt" if half else "tensorrt-fp32"
        self._trt, self._half = trt, half
        self._device = Device()
        self._logger = trt.Logger(trt.Logger.WARNING)
        self._runtime = trt.Runtime(self._logger)
        self._engines: dict[Entry, _Engine] = {}
        self._plans: weakref.WeakSet[_RecordedPlan] = weakref.WeakSet()
        self._clock = itertools.count()

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, transferred: bool = True) -> Buffer:
        """See ``Backend``."""
        return self._device.allocate(shape, dtype, pinned=transferred)

    def constant(self, values: NDArray[Any]) -> Buffer:
        """See ``Backend``."""
        buffer = self._device.allocate(values.shape, values.dtype, pinned=False)
        buffer.host[...] = values
        self._device.upload(buffer)
        self._device.wait()
        return buffer

    def plan(self, calls: Sequence[Call], uploads: Sequence[Buffer] = (), downloads: Sequence[Buffer] = ()) -> Plan:
        """See ``Backend``."""
        for buffer in uploads:
            self._device.upload(buffer)
        bound_calls = []
        for index, call in enumerate(calls):  # Each runs once before the capture, as TensorRT requires.
            bound_calls.append(self._bind_call(call, self._load_engine(call, [*uploads, *calls[:index]])))
            self._enqueue_calls(bound_calls[-1:])
        self._device.wait()

        def enqueue() -> None:
            for buffer in uploads:
                self._device.upload(buffer)
            self._enqueue_calls(bound_calls)
            for buffer in downloads:
                self._device.download(buffer)

        plan = _RecordedPlan([*uploads, *calls], self._device.record(enqueue), self._clock, next(self._clock))
        self._plans.add(plan)
        return plan

    def _bind_call(self, call: Call, engine: _Engine) -> _BoundCall:
        context = engine.handle.create_execution_context(self._trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        if context is None:
            raise BackendError(f"The GPU has too little free memory for {call.graph.path}. Use smaller images.")
        context.set_device_memory(engine.activations.address, engine.activations.host.nbytes)
        for name, buffer in {**call.inputs, **call.outputs}.items():
            context.set_tensor_address(name, buffer.address)
        return _BoundCall(context, call, engine)

    def _enqueue_calls(self, bound_calls: Sequence[_BoundCall]) -> None:
        for bound in bound_calls:
            if not bound.context.execute_async_v3(self._device.stream):
                raise BackendError(f"TensorRT failed to run {bound.call.graph.path}; its log says why.")

    def _select_precision(self, call: Call) -> Call:
        return call.to_half_precision() if self._half else call

    def _get_cache_entry(self, call: Call) -> Entry:
        return Entry.of(f"static {self._select_precision(call).key} {self._trt.__version__} {self._device.description}")

    def _deserialize_engine(self, serialized: bytes | None) -> _Engine | None:
        if not (serialized and (handle := self._runtime.deserialize_cuda_engine(serialized))):
            return None
        return _Engine(handle, self.allocate((max(handle.device_memory_size_v2, 1),), np.uint8, transferred=False))

    def _load_engine(self, call: Call, preceding_steps: Sequence[Step]) -> _Engine:
        """Return the engine of ``call`` from memory or the cache, or else build, validate and store it."""
        entry = self._get_cache_entry(call)
        engine = self._engines.get(entry) or self._deserialize_engine(entry.read())
        if engine is None:
            with entry.locked():  # Another process may have built it while this one waited for the lock.
                engine = self._deserialize_engine(entry.read()) or self._build_engine(call, preceding_steps, entry)
        self._engines[entry] = engine
        return engine

    def _build_engine(self, call: Call, preceding_steps: Sequence[Step], entry: Entry) -> _Engine:
        path = self._select_precision(call).graph.path
        _log.warning("Building a TensorRT engine for %s. It can take minutes, and is then cached.", path)
        serialized = compile_engine(self._trt, self._logger, path, call.shapes)
        if not (engine := self._deserialize_engine(serialized)):
            raise BackendError(f"TensorRT cannot load the engine that it built for {path}; its log says why.")
        history = [step for plan in sorted(self._plans, key=lambda plan: plan.last_run) for step in plan.steps]
        chain = trace_dependencies(call, [*history, *preceding_steps])
        if mismatch := self._compare_with_cpu(chain, engine):
            for suspect in chain:  # The fault may be in an earlier engine, and too small to show in its own outputs.
                self._get_cache_entry(suspect).remove()
            raise BackendError(
                f"The TensorRT engine for {path} disagrees with the CPU on {mismatch}. It was discarded, with those "
                f"that compute its inputs. Choose the backend '{'tensorrt-fp32' if self._half else 'cpu'}'."
            )
        entry.write(serialized)
        return engine

    def _download_copy(self, buffer: Buffer) -> NDArray[Any]:
        copy = replace(buffer, host=np.empty_like(buffer.host))
        self._device.download(copy)
        self._device.wait()
        return copy.host

    def _compare_with_cpu(self, chain: Sequence[Call], last_engine: _Engine) -> str | None:
        """Run ``chain`` as a CUDA graph and on the CPU, and describe any mismatch in its last call's outputs.

        Both run on copies of the buffers, and the CPU computes every intermediate tensor itself, so no result of an
        engine enters the expected values.
        """
        from lf_perception.inference.cpu import CpuBackend  # A start from a warm cache does not load it.

        cpu = CpuBackend()
        cpu_chain = copy_calls(chain, lambda buffer: cpu.constant(self._download_copy(buffer)))
        gpu_blocks = []

        def copy_on_gpu(buffer: Buffer) -> Buffer:
            gpu_blocks.append(self.constant(self._download_copy(buffer)))
            return gpu_blocks[-1]

        gpu_chain = copy_calls(chain, copy_on_gpu)
        for buffer in (*cpu_chain[-1].outputs.values(), *gpu_chain[-1].outputs.values()):
            buffer.host[...] = 0  # An earlier result must not pass for this one.
        cpu.plan(cpu_chain)()

        engines = [*(self._engines[self._get_cache_entry(call)] for call in chain[:-1]), last_engine]
        bound_calls = [self._bind_call(call, engine) for call, engine in zip(gpu_chain, engines, strict=True)]
        self._enqueue_calls(bound_calls)
        self._device.wait()
        replay = self._device.record(lambda: self._enqueue_calls(bound_calls))
        # Undo the warm-up run, so that only the replay can produce the outputs.
        for block in gpu_blocks:
            self._device.upload(block)
        replay()
        fp16_graph_count = len({call.graph.path for call in chain if self._half and call.graph.half})
        for name, buffer in gpu_chain[-1].outputs.items():
            expected = cpu_chain[-1].outputs[name].host
            if mismatch := find_mismatch(name, self._download_copy(buffer), expected, fp16_graph_count):
                return f"'{name}': {mismatch}"
        return None
