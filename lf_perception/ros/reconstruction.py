"""The work of camera_array_node and focal_stack_node."""

import time
from collections.abc import Mapping
from dataclasses import replace

from rclpy.node import Node

from lf_perception.errors import InputError, LfpError
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rig import Rig
from lf_perception.inference.backends import check_backend_name
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, open_model
from lf_perception.pipeline.findings import Finding, Level
from lf_perception.pipeline.health import Health
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.monitor import Verdict
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.ros.inputs import Inputs
from lf_perception.ros.memory import release_memory
from lf_perception.ros.parameters import Parameters
from lf_perception.ros.runner import Runner

_DISCOVERY_NS = 5 * 10**9
"""Cameras start at different times, so the first set is waited for longer."""
_STARTUP_TIMEOUT_S = 45.0
"""How long drivers, or the simulator while it compiles, may take to send a first image."""


def _options(parameters: Parameters, kind: str) -> Options:
    size = (parameters["width"], parameters["height"])
    grid = (parameters["light_field.columns"], parameters["light_field.rows"])
    if any(size) and not all(size):
        raise InputError("Only one of the parameters width and height is set. Set both, or neither.")
    # The pipeline may have to wait for camera_info, and these mistakes need not.
    open_model(parameters["preset"], kind)
    check_backend_name(parameters["backend"])
    return Options(
        parameters["preset"],
        parameters["backend"],
        parameters.values.get("reference", ""),
        size if any(size) else None,
        grid,
        mask=parameters["mask"],
        register=parameters.values.get("register", True),
        steady=parameters.values.get("steady", False),
    )


def _rig(parameters: Parameters, kind: str) -> Rig:
    rig, transport = parameters.rig(), parameters["image_transport"]
    if (described := FOCAL_STACK if isinstance(rig, FocalRig) else CAMERA_ARRAY) != kind:
        raise InputError(f"{parameters['rig']} is for {described}_node. Start {described}.launch.yaml with it.")
    if transport not in ("raw", "compressed"):
        raise InputError(f"The parameter image_transport must be raw or compressed, not '{transport}'.")
    return rig.with_topics(lambda c: c.topic if c.compressed or transport == "raw" else f"{c.topic}/compressed")


class Reconstruction:
    """Starts a pipeline as soon as every camera's lens is known, and again whenever a camera_info changes one."""

    def __init__(self, kind: str, node: Node, parameters: Parameters) -> None:
        self._node, self._parameters, self._options = node, parameters, _options(parameters, kind)
        self._intake = Intake(
            _rig(parameters, kind), round(parameters["sync_tolerance_ms"] * 1e6), parameters["input_bits"]
        )
        self._intake.synchronizer.patience_ns = _DISCOVERY_NS
        self._inputs, self._health = Inputs(node, self._intake), Health(self._intake, _STARTUP_TIMEOUT_S)
        self._runner: Runner | None = None
        self._tried: Rig | None = None
        self._idle, self._sets, self._stalls = Finding(Level.WARN, "Waiting for the cameras' intrinsics."), 0, 0
        self._fatal = parameters["autostart"]
        if self._intake.calibrated:
            self._restart(self._intake.rig)

    def _restart(self, rig: Rig) -> None:
        self._tried, self._idle = rig, Finding(Level.WARN, "Preparing the networks.")
        self.close()
        release_memory()
        pipeline = open_pipeline(rig, self._options)
        self._runner, self._fatal = Runner(self._node, self._parameters, self._intake, pipeline), False
        self._node.get_logger().info(f"Ready: {len(rig.cameras)} cameras, backend {pipeline.backend_and_reason}.")

    def step(self) -> None:
        """See ``Work``."""
        rig = self._intake.rig
        if rig is not self._tried and self._intake.calibrated:
            try:
                self._restart(rig)
            except LfpError as error:
                if self._fatal:
                    raise
                self._idle = Finding(Level.ERROR, str(error))
        if self._runner and self._runner.pipeline.rig is rig and self._intake.calibrated:
            self._runner.step(self._inputs)
        else:
            time.sleep(0.05)

    def report(self, seconds: float) -> Mapping[str, Finding]:
        """See ``Work``."""
        runner, synchronizer = self._runner, self._intake.synchronizer
        cameras = self._health.report(seconds, runner.supervisor.checker.verdict if runner else Verdict())
        self._stalls, self._sets = 0 if synchronizer.sets > self._sets else self._stalls + 1, synchronizer.sets
        state = runner.report() if runner else self._idle
        values = {
            **state.values,
            "sets": self._sets,
            "sets skipped": self._inputs.skipped,
            "clock jumps": synchronizer.jumps,
        }
        if self._intake.conflict:
            state = Finding(Level.ERROR, f"There is no depth. {self._intake.conflict}")
        elif runner and self._health.is_starting:
            state = Finding(Level.WARN, "Waiting for the first images.")
        elif runner and self._stalls >= 2:
            state = Finding(Level.ERROR, "No complete sets arrive: see the cameras' statuses.")
        elif state.level == Level.OK and any(finding.level for finding in cameras.values()):
            state = Finding(Level.WARN, "A camera has a problem: see its status.")
        return {"pipeline": replace(state, values=values), **cameras}

    def close(self) -> None:
        """See ``Work``."""
        runner, self._runner = self._runner, None
        if runner:
            runner.close()
            self._parameters.check = lambda values: None  # It refers to the pipeline.
