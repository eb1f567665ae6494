"""The conditions that decide whether an evaluation passes: bounds, an earlier run's metrics, and intact bags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lf_perception.errors import InputError
from lf_perception.evaluation.outcome import Outcome, look_up

_REGRESSION_METRICS = (
    *("valid", "depth.coverage", "depth.abs_rel", "depth.bad_3px", "views.psnr"),
    *("obstacles.missed_cells", "obstacles.cleared_cells", "obstacles.phantom_cells"),
    *("disparity.bad", "disparity.coverage", "disparity.outliers"),
)
_DEFAULT_RELATIVE_MARGIN = 0.01
_HIGHER_IS_BETTER = ("frames", "floor_frames", "valid", "coverage", "valid_within_1px", "psnr", "ssim")
_SCORING_SETTINGS = (
    *("start", "duration", "every", "truth", "leave_out", "downsample"),
    *("obstacle_range", "obstacle_height", "cell_size"),
)
"""They change what is measured, so two runs that differ in one cannot be compared."""


@dataclass(frozen=True)
class Threshold:
    """A bound that an input must keep."""

    metric: str
    limit: float
    upper: bool
    origin: str = ""
    """The end of the failure message, if the user did not give ``limit`` directly."""

    def describe_violation(self, metrics: dict[str, Any]) -> str:
        """Return an empty string if the bound holds. It does not hold for a metric that was not measured."""
        value = look_up(metrics, self.metric)
        if value is not None and (value <= self.limit if self.upper else value >= self.limit):
            return ""
        measured = "was not measured" if value is None else f"is {value:.4g}"
        return (
            f"{self.metric} {measured}, and must be at {'most' if self.upper else 'least'} {self.limit:g}{self.origin}"
        )


@dataclass(frozen=True)
class Baseline:
    """An earlier run that no input may be worse than."""

    name: str
    metrics: dict[str, Any]
    margins: Mapping[str, float] = field(default_factory=dict)
    """Absolute margins by metric. They replace the default margin, or add the metric to the comparison."""

    def check_settings(self, settings: Mapping[str, Any]) -> None:
        """Raise InputError if ``settings`` score something else than the earlier run's."""
        for name in _SCORING_SETTINGS:
            current, earlier = (each.get(name, "the default") for each in (settings, self.metrics["settings"]))
            if (list(current) if isinstance(current, tuple) else current) != earlier:
                raise InputError(
                    f"--{name.replace('_', '-')} is {current} in this run and {earlier} in {self.name}, so their "
                    "metrics cannot be compared. Give both the same value."
                )

    def _make_threshold(self, metric: str, earlier_value: float) -> Threshold:
        name = metric.partition("@")[0].rpartition(".")[2]
        upper = not (name in _HIGHER_IS_BETTER or name.startswith("delta_"))
        margin = self.margins.get(metric, _DEFAULT_RELATIVE_MARGIN * abs(earlier_value))
        limit = earlier_value + (margin if upper else -margin)
        return Threshold(metric, limit, upper, f" to be no worse than {earlier_value:.4g} in {self.name}")

    def find_regressions(self, input_name: str, metrics: dict[str, Any], input_count: int) -> list[str]:
        """Return one message for each metric of an input that got worse. Two runs of one input each always match."""
        inputs = self.metrics["inputs"]
        earlier = next(iter(inputs.values())) if input_count == len(inputs) == 1 else inputs.get(input_name)
        if not earlier or earlier["error"]:
            return [f"{self.name} has no result for this input to compare with"]
        suffixes = ("", *(f"@{band}" for band in earlier.get("bands", ())))
        names = ("frames", *(metric + suffix for suffix in suffixes for metric in _REGRESSION_METRICS), *self.margins)
        values = {name: look_up(earlier, name) for name in names}
        return [f"{name} was not measured in {self.name}" for name in self.margins if values[name] is None] + [
            self._make_threshold(name, value).describe_violation(metrics)
            for name, value in values.items()
            if value is not None
        ]


@dataclass(frozen=True)
class Gate:
    """Everything that an input must satisfy."""

    thresholds: Sequence[Threshold] = ()
    baseline: Baseline | None = None
    allow_damage: bool = False

    def find_failures(self, outcome: Outcome, metrics: dict[str, Any], input_count: int) -> list[str]:
        """Return why ``outcome``, whose ``metrics`` are given, fails; an empty list if it passes."""
        if outcome.error:
            return [outcome.error]
        failures = [threshold.describe_violation(metrics) for threshold in self.thresholds]
        if self.baseline:
            failures += self.baseline.find_regressions(outcome.name, metrics, input_count)
        undecodable_count = sum(count for cause, count in outcome.dropped.items() if cause.endswith(": bad frame"))
        damage = outcome.damage + [f"{undecodable_count} of its images cannot be decoded."] * bool(undecodable_count)
        if damage and not self.allow_damage:
            failures.append(f"The bag is damaged. {' '.join(damage)} Add --allow-damage to accept the readable part.")
        return list(filter(None, failures))
