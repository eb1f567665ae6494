"""The CPU backend, on OpenVINO."""

import io
import platform
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lf_perception.errors import BackendError
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.inference.eight_bits import narrow
from lf_perception.inference.engine_cache import Entry
from lf_perception.inference.runtime import openvino

# Left alone, OpenVINO picks 16-bit floats where it can, which are too coarse for pixel coordinates.
_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}


class CpuBackend:
    """Graphs read and write the host arrays in place, so nothing is uploaded or downloaded."""

    on_gpu = False

    def __init__(self, exact: bool = True) -> None:
        """Unless it is to be ``exact``, convolutions are in int8 where the model and the processor allow."""
        self.name, self._exact = "cpu-fp32" if exact else "cpu", exact or platform.machine() != "x86_64"
        self._core = openvino.Core()
        self._requests: dict[str, openvino.InferRequest] = {}

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, transferred: bool = True) -> Buffer:
        """See ``Backend``."""
        return self.constant(np.zeros(shape, dtype))

    def constant(self, values: NDArray[Any]) -> Buffer:
        """See ``Backend``."""
        host = np.ascontiguousarray(values)
        return Buffer(host, host.ctypes.data)

    def shaped(self, call: Call) -> openvino.Model:
        """The call's graph, with every shape fixed."""
        model = self._core.read_model(call.graph.path)
        model.reshape({name: list(shape) for name, shape in call.shapes.items()})
        return model

    def compiled(self, model: openvino.Model) -> openvino.CompiledModel:
        """With this backend's settings. Elementwise steps stay apart if, fused, they would need too many registers."""
        try:
            return self._core.compile_model(model, "CPU", _SETTINGS)
        except RuntimeError as error:
            if "allocate registers" not in str(error):
                raise
        return self._core.compile_model(model, "CPU", _SETTINGS | {"SNIPPETS_MODE": "DISABLE"})

    def key(self, call: Call) -> str:
        """Equal for calls that one of this backend's networks can serve."""
        return call.key if self._exact else f"{call.key} {call.graph.byte_ranges}"

    def network(self, call: Call) -> openvino.CompiledModel:
        """The call's graph, compiled for its shapes. That takes a second or two, so it is cached where it can be."""
        processor = [self._core.get_property("CPU", each) for each in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        entry = Entry.of(f"{self.key(call)} {openvino.get_version()} {processor} {_SETTINGS}", "compiled")
        if stored := entry.read():
            with suppress(RuntimeError):  # It is from another processor of the same name.
                return self._core.import_model(stored, "CPU", _SETTINGS)
        model = self.shaped(call)
        if not self._exact:
            narrow(model, call.graph.byte_ranges)
        network, exported = self.compiled(model), io.BytesIO()
        network.export_model(exported)
        with suppress(BackendError, OSError), entry.locked():
            entry.write(exported.getvalue())
        return network

    def _request(self, call: Call) -> openvino.InferRequest:
        if call.key not in self._requests:
            try:
                self._requests[call.key] = self.network(call).create_infer_request()
            except RuntimeError as error:
                raise BackendError(f"OpenVINO cannot compile {call.graph.path} for {call.shapes}: {error}") from error
        return self._requests[call.key]

    def plan(self, calls: Sequence[Call], uploads: Sequence[Buffer] = (), downloads: Sequence[Buffer] = ()) -> Plan:
        """See ``Backend``."""
        steps = [
            (
                self._request(call),
                {
                    name: openvino.Tensor(b.host, shared_memory=True)
                    for name, b in {**call.inputs, **call.outputs}.items()
                },
            )
            for call in calls
        ]

        def run() -> None:
            for request, tensors in steps:
                for name, tensor in tensors.items():
                    request.set_tensor(name, tensor)
                request.infer(share_outputs=True)

        return run
