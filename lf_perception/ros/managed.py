"""What all the nodes share: the managed lifecycle and diagnostics."""

import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, State, TransitionCallbackReturn
from rclpy.node import Node

from lf_perception.errors import LfpError
from lf_perception.pipeline.findings import Finding, Level
from lf_perception.ros.memory import release_memory
from lf_perception.ros.parameters import Parameters, Spec

AUTOSTART = Spec("autostart", True, "Configure and activate at start-up. If false, wait for a lifecycle manager.")


class Work(Protocol):
    """What a node does between being configured and being cleaned up."""

    def step(self) -> None:
        """Called over and over on the main thread while the node is active. It must not block for long."""

    def report(self, seconds: float) -> Mapping[str, Finding]:
        """The state of each part over the last ``seconds``. Called on the callbacks' thread."""

    def close(self) -> None:
        """Release what ROS does not know of."""


def every(node: Node, seconds: float, callback: Callable[[], None]) -> None:
    """A timer that runs whether or not simulated time does."""
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


@contextmanager
def entities(node: Node) -> Iterator[Callable[[], None]]:
    """Gives a function that destroys all topics and timers made from now on. An error in the block calls it."""
    before = {*node.publishers, *node.subscriptions, *node.timers}

    def destroy() -> None:
        for made, remove in (
            (node.timers, node.destroy_timer),
            (node.subscriptions, node.destroy_subscription),
            (node.publishers, node.destroy_publisher),
        ):
            for entity in set(made) - before:
                remove(entity)

    try:
        yield destroy
    except LfpError:
        destroy()
        raise


class ManagedNode(LifecycleNode):  # type: ignore[misc]
    """Runs a ``Work`` on the main thread alone, so that one thread owns the GPU. Callbacks run on another."""

    def __init__(self, name: str, start: Callable[[Node, Parameters], Work]) -> None:
        super().__init__(name)
        self._start, self._jobs = start, queue.SimpleQueue[Callable[[], None]]()
        self._work: Work | None = None
        self.active, self._state = False, Finding(Level.WARN, "Not configured.")
        self._reported_s, self._logged = time.monotonic(), dict[str, str]()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        every(self, 1.0, self._report)
        [service] = (service for service in self.services if service.srv_type is ChangeState)
        service.callback = self._forgiving(service.callback)

    def _forgiving(self, change_state: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """Left alone, rclpy dies of a request that the current state does not allow."""

        def answer(request: Any, response: Any) -> Any:
            state = self._state_machine.current_state[1]
            allowed = [transition[:2] for transition in self._state_machine.available_transitions]
            wanted = request.transition.label or request.transition.id
            if any(wanted in transition for transition in allowed):
                with suppress(rclpy_implementation.RCLError):  # Autostart got there first.
                    return change_state(request, response)
            self.get_logger().error(
                f"The transition {wanted} is not possible while {state}. Possible: "
                f"{', '.join(label for _, label in allowed)}."
            )
            return response

        return answer

    def _on_main(self, job: Callable[[], None]) -> TransitionCallbackReturn:
        outcome: Future[TransitionCallbackReturn] = Future()

        def attempt() -> None:
            try:
                job()
                outcome.set_result(TransitionCallbackReturn.SUCCESS)
            except LfpError as error:
                self._state = Finding(Level.ERROR, str(error))
                self.get_logger().error(str(error))
            except Exception:  # Left alone, rclpy would swallow it, and the node would end without a word.
                self.get_logger().fatal(traceback.format_exc())
            finally:
                if not outcome.done():
                    outcome.set_result(TransitionCallbackReturn.FAILURE)

        if threading.current_thread() is threading.main_thread():
            attempt()
        else:
            self._jobs.put(attempt)
        return outcome.result()

    def _open(self) -> None:
        self._state = Finding(Level.WARN, "Configuring. A first start on a GPU builds engines, which takes minutes.")
        with entities(self) as self._destroy_entities:
            self._work = self._start(self, self.parameters)
        self.parameters.locked = True
        self._switch(False)

    def _switch(self, active: bool) -> None:
        self.active = active
        self._state = Finding(Level.OK if active else Level.WARN, "Active." if active else "Inactive.")

    def _close(self) -> None:
        work, self._work, self.active, self._state = self._work, None, False, Finding(Level.WARN, "Not configured.")
        if work:
            work.close()
            self._destroy_entities()
            self.parameters.locked, self.parameters.check = False, lambda values: None
            del work
            release_memory()

    def on_configure(self, state: State) -> TransitionCallbackReturn:
        """Read the rig and prepare."""
        return self._on_main(self._open)

    def on_activate(self, state: State) -> TransitionCallbackReturn:
        """Start publishing."""
        return self._on_main(lambda: self._switch(True))

    def on_deactivate(self, state: State) -> TransitionCallbackReturn:
        """Stop publishing."""
        return self._on_main(lambda: self._switch(False))

    def on_cleanup(self, state: State) -> TransitionCallbackReturn:
        """Release everything."""
        return self._on_main(self._close)

    on_shutdown = on_cleanup

    def _report(self) -> None:
        before_s, self._reported_s, work = self._reported_s, time.monotonic(), self._work
        report = DiagnosticArray()
        report.header.stamp = self.get_clock().now().to_msg()
        for part, finding in {
            "lifecycle": self._state,
            **(work.report(self._reported_s - before_s) if work else {}),
        }.items():
            if finding.level and part != "lifecycle" and self._logged.get(part) != finding.message:
                self.get_logger().warning(f"{part}: {finding.message}")
            self._logged[part] = finding.message
            values = [KeyValue(key=key, value=str(value)) for key, value in finding.values.items()]
            name = f"{self.get_fully_qualified_name().lstrip('/')}: {part}"
            report.status.append(
                DiagnosticStatus(
                    level=bytes([finding.level]), name=name, message=finding.message, hardware_id=part, values=values
                )
            )
        self._diagnostics.publish(report)

    def serve(self, specs: Sequence[Spec], callbacks: threading.Thread) -> bool:
        """Work until the callbacks' thread ends. False if the node could not start."""
        self.parameters = Parameters(self, specs)
        callbacks.start()
        if self.parameters["autostart"]:
            if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
                return False
            self.trigger_activate()
        while callbacks.is_alive():
            with suppress(queue.Empty):
                self._jobs.get(block=not self.active, timeout=0.1)()
            if self.active and self._work:
                self._work.step()
        self._close()
        return True
