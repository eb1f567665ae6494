"""Node parameters, each declared once with its range and description."""

import difflib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from lf_perception.errors import InputError
from lf_perception.geometry.rig import Rig
from lf_perception.geometry.rig_file import load_rig


@dataclass(frozen=True)
class Spec:
    """One parameter. Its type is that of its default."""

    name: str
    default: str | bool | int | float
    description: str
    limits: tuple[float, float] | None = None
    live: bool = False
    """Whether it may change while the node runs."""

    @property
    def allowed(self) -> str:
        """The values that it takes, in words."""
        if self.limits is None:
            return "true or false" if isinstance(self.default, bool) else "text"
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        return f"{kind} from {self.limits[0]:g} to {self.limits[1]:g}"

    @property
    def table_row(self) -> str:
        """Its line in docs/nodes.md."""
        cells = f"`{self.name}`", f"`{json.dumps(self.default)}`", self.allowed, "yes" * self.live, self.description
        return f"| {' | '.join(cells)} |"

    def parse(self, value: Any) -> Any:
        """The checked value. ROS tells 1 from 1.0, and people do not."""
        if self.limits and type(value) in (int, float) and self.limits[0] <= value <= self.limits[1]:
            if (number := type(self.default)(value)) == value:
                return number
        elif not self.limits and type(value) is type(self.default):
            return value
        raise InputError(f"The parameter {self.name} must be {self.allowed}, not {value!r}.")


class Parameters:
    """A node's current values. ``check`` may refuse a live change by raising an ``InputError``."""

    def __init__(self, node: Node, specs: Sequence[Spec]) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self.locked = False
        """Whether only live parameters may change."""
        self.check: Callable[[Mapping[str, Any]], None] = lambda values: None
        # ROS ignores a name that no node declares. Others' parameters may be here too, so only near misses stop us.
        for name in node._parameter_overrides.keys() - self._specs.keys():
            if close := difflib.get_close_matches(name.lower(), self._specs, 1, cutoff=0.85):
                raise InputError(f"There is no parameter {name}. Did you mean {close[0]}?")
        self.values: dict[str, Any] = {}
        for spec in specs:
            descriptor = ParameterDescriptor(
                description=spec.description,
                additional_constraints=spec.allowed,
                dynamic_typing=True,
            )
            self.values[spec.name] = spec.parse(node.declare_parameter(spec.name, spec.default, descriptor).value)
        node.add_on_set_parameters_callback(self._change)

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def rig(self) -> Rig:
        """The rig file that the parameter ``rig`` names."""
        if not self["rig"]:
            raise InputError("The parameter rig is not set. Give the rig file's path, as rig:=/path/to/rig.yaml.")
        return load_rig(self["rig"])

    def _change(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            if fixed := [
                c.name for c in changes if self.locked and c.name in self._specs and not self._specs[c.name].live
            ]:
                raise InputError(f"{fixed[0]} is read when the node is configured. Deactivate and clean it up first.")
            values = self.values | {
                c.name: self._specs[c.name].parse(c.value) for c in changes if c.name in self._specs
            }
            self.check(values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.values = values
        return SetParametersResult(successful=True)
