"""The plan for one camera's maps in a video, which remembers the frames before."""

import itertools
from collections.abc import Callable, Mapping

import numpy as np

from lf_perception.geometry.sweep import PLANE_SPACING_PX
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.pipeline.frame import Frame


def steadied(
    frame: Frame, camera: int, make_calls: Callable[[Mapping[str, Buffer]], list[Call]], outputs: Mapping[str, Buffer]
) -> Plan:
    """The maps that the calls of ``make_calls`` write pass through the graph ``steady`` on their way to ``outputs``."""
    backend, (height, width) = frame.backend, frame.shape
    fresh = {
        name: backend.allocate(output.host.shape, np.float32, transferred=False) for name, output in outputs.items()
    }
    calls = make_calls(fresh)
    inputs = {"view": frame.views.part(camera), "found": fresh["disparity"], "trust": fresh["confidence"]}
    state_channels = 2 + outputs["confidence"].host.shape[1]
    shapes = {
        "held": (1, state_channels, height, width),
        "anchor": (1, 1, height // PLANE_SPACING_PX, width // PLANE_SPACING_PX),
    }
    # A graph may not write what it reads, so two memories take turns.
    memories = [
        {name: backend.constant(np.zeros(shape, np.float32)) for name, shape in shapes.items()} for _ in range(2)
    ]

    def plan(before: dict[str, Buffer], after: dict[str, Buffer]) -> Plan:
        written = {**outputs, **{f"next_{name}": buffer for name, buffer in after.items()}}
        steady = Call(frame.model.graphs["steady"], inputs | before | {"limits": calls[0].inputs["limits"]}, written)
        return backend.plan([*calls, steady], downloads=list(outputs.values()))

    turns = itertools.cycle([plan(*memories), plan(*memories[::-1])])
    return lambda: next(turns)()
