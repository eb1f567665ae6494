"""One calibration's pipeline at work: each new set's depth first, and all else in the time between."""

import functools
import statistics
import time
from collections import deque
from collections.abc import Iterator

import numpy as np
from rclpy.node import Node

from lf_perception.errors import BackendError
from lf_perception.inference.backends import gpu_present
from lf_perception.pipeline.findings import Finding, Level
from lf_perception.pipeline.frame_checker import CheckedSet
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.rig_pipeline import RigPipeline
from lf_perception.pipeline.supervisor import CheckedDepth, Supervisor
from lf_perception.ros.inputs import Inputs, ReceivedSet
from lf_perception.ros.outputs import COLOUR, DEPTH, FIELD, VIEW, Outputs
from lf_perception.ros.parameters import Parameters

_RECENT_S = 2.0
_IDLE_PERIOD_S = 0.25


class Runner:
    """Serves sets, and keeps the figures for diagnostics."""

    def __init__(self, node: Node, parameters: Parameters, intake: Intake, pipeline: RigPipeline) -> None:
        self._parameters, self.pipeline = parameters, pipeline
        parameters.check = lambda values: pipeline.check_view((values["view.x"], values["view.y"]))
        parameters.check(parameters.values)
        self._outputs, self.supervisor = (
            Outputs(node, pipeline, parameters),
            Supervisor(intake, pipeline, time.monotonic),
        )
        self._background: Iterator[None] | None = None
        self._frames: deque[tuple[float, dict[str, float]]] = deque(maxlen=500)
        self._failure = self._warning = 0.0, ""
        self._problem, self._checked_s = "", 0.0
        self._gpu_unused = parameters["backend"] == "auto" and pipeline.backend == "cpu" and gpu_present()

    def close(self) -> None:
        """Take the output topics down."""
        self._outputs.close()

    def _serve(self, frames: ReceivedSet) -> None:
        supervisor, pipeline, outputs, start_s = self.supervisor, self.pipeline, self._outputs, time.monotonic()
        render = self._background is None and outputs.wanted(*VIEW, *FIELD)
        supervisor.checker.monitoring = self._parameters.values.get("monitor", False)
        if not (render or outputs.wanted(*DEPTH, *COLOUR)):
            # Without subscribers the checks still run, so that the diagnostics are current.
            if start_s - self._checked_s >= _IDLE_PERIOD_S and (checked := supervisor.check_set(frames.images)):
                self._problem, self._checked_s = checked.problem, start_s
            return
        if not (checked := supervisor.load_set(frames.images)):
            return
        colour = functools.cache(pipeline.colour)
        if len(pipeline.rig.cameras) > 1 and outputs.wanted(*DEPTH):
            before_s = pipeline.network_s
            result = self._compute_depth(checked)
            checked = result.checked
            outputs.depth(checked.image.header.stamp, result.depth)
            self._count(result, frames.arrived_s, start_s, pipeline.network_s - before_s)
            outputs.from_depth(checked.image.header.stamp, result.depth, colour)
        stamp, self._problem = checked.image.header.stamp, checked.problem
        if outputs.wanted(*COLOUR):
            outputs.colour(stamp, colour())
        if render:
            pipeline.hold(checked.views)
            self._background = outputs.rendered(stamp)

    def _count(self, result: CheckedDepth, arrived_s: float, start_s: float, network_s: float) -> None:
        now_s = time.monotonic()
        figures = {
            "latency_ms": 1000 * (now_s - arrived_s),
            "network_ms": 1000 * network_s,
            "overhead_ms": 1000 * (now_s - start_s - network_s),
            "valid_percent": float(100 * np.isfinite(result.depth.depth_m[::4, ::4]).mean()),
            "skew_ms": 1000 * result.checked.skew.skew_s if result.checked.skew else 0.0,
            "skew_withheld_percent": 100 * result.skew_invalid_fraction,
        }
        self._frames.append((now_s, figures))
        if warning := result.skew_warning or self.pipeline.warning:
            self._warning = now_s, warning

    def _compute_depth(self, checked: CheckedSet) -> CheckedDepth:
        try:
            return self.supervisor.compute_depth(checked, self._parameters["min_confidence"])
        except BackendError as error:
            self._failure = time.monotonic(), str(error)
            return CheckedDepth(self.pipeline.unknown_depth(), checked)

    def step(self, inputs: Inputs) -> None:
        """When sets come faster than depth, the background still gets half of the time."""
        frames = inputs.take(0 if self._background else 0.1)
        start_s = time.monotonic()
        try:
            if frames:
                self._serve(frames)
            elif (early := inputs.early()) and self._outputs.wanted(*DEPTH, *COLOUR):
                self.supervisor.prepare(*early)
            until_s = 2 * time.monotonic() - start_s if frames else 0
            for _ in self._background or ():
                if time.monotonic() > until_s:
                    return
        except BackendError as error:
            self._failure = time.monotonic(), str(error)
        self._background = None

    def report(self) -> Finding:
        """Of the last two seconds."""
        now_s, pipeline = time.monotonic(), self.pipeline
        verdict, in_use = self.supervisor.checker.verdict, self.supervisor.in_use
        values: dict[str, object] = {
            "backend": pipeline.backend_and_reason,
            "cameras in use": in_use,
        }
        recent = [figures for when_s, figures in list(self._frames) if now_s - when_s < _RECENT_S]
        values["depth_rate_hz"] = len(recent) / _RECENT_S
        for name in recent[0] if recent else ():
            values[name] = round(statistics.median(figures[name] for figures in recent), 1)
        if verdict.misalignment_px is not None:
            values["misalignment_px"] = round(verdict.misalignment_px, 2)
        if now_s - self._failure[0] < _RECENT_S:
            return Finding(Level.ERROR, self._failure[1], values)
        if problem := self._problem:
            return Finding(Level.ERROR, f"Depth is unknown: {problem}.", values)
        if now_s - self._warning[0] < _RECENT_S:
            return Finding(Level.WARN, self._warning[1], values)
        if in_use < len(pipeline.rig.cameras):
            return Finding(Level.WARN, f"Carrying on with {in_use} of {len(pipeline.rig.cameras)} cameras.", values)
        return (
            Finding(Level.WARN, f"Running on {values['backend']}.", values)
            if self._gpu_unused
            else Finding(values=values)
        )
