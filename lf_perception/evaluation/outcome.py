"""What the evaluation of one bag or data set gives, and the figures of several together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lf_perception.evaluation.depth_scores import SCORES, DepthTally
from lf_perception.evaluation.obstacles import OBSTACLE_METRICS, summarize_obstacles
from lf_perception.evaluation.reliability import summarize_reliability
from lf_perception.evaluation.request import ALL_DISTANCES, parse_band

Row = dict[str, Any]
_STEREO_SCORES = ("bad", "coverage", "outliers", "valid_within_1px")
OBSTACLE_COLUMNS = ("missed_obstacles", "phantom_obstacles", "missed_cells", "cleared_cells", "phantom_cells")
COLUMNS = (
    *("input", "frame", "stamp", "time_s", "cameras", "valid", "truth_offset_ms", *SCORES, "flicker", "toggled"),
    *("left_out", "psnr", "ssim", "disparity_rmse", "disparity_bad", "network_ms", "latency_ms"),
    *OBSTACLE_COLUMNS,
    *("scene", "dataset", "downsample", *(f"disparity_{name}" for name in _STEREO_SCORES[1:])),
    *(f"sgbm_{name}" for name in (*_STEREO_SCORES, "latency_ms")),
)
"""Of a frame's row. Those that do not apply are absent."""
_MEANS = {
    "views": {"psnr": "psnr", "ssim": "ssim"},
    "disparity": {name: f"disparity_{name}" for name in ("rmse", *_STEREO_SCORES)},
    "sgbm": {name: f"sgbm_{name}" for name in (*_STEREO_SCORES, "latency_ms")},
    "flicker": {"abs_rel": "flicker", "toggled": "toggled"},
}
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
BAND_METRICS = (*(f"depth.{name}" for name in SCORES), *(f"obstacles.{name}" for name in OBSTACLE_METRICS))
"""The metrics that may have the suffix @NEAR:FAR."""
METRICS = (
    *("frames", "dropped", "valid", "depth.frames", *BAND_METRICS),
    *(f"{group}.{name}" for group, names in _MEANS.items() for name in (*names, "frames")),
    "confidence.ece",
    *(f"timing.{kind}.{name}" for kind in ("latency_ms", "network_ms") for name in _PERCENTILES),
)
"""The figures that a threshold may name."""


@dataclass
class Outcome:
    """It holds only what JSON can, so that it is stored as it is."""

    name: str
    fingerprint: str = ""
    """Of everything that decides it."""
    error: str = ""
    """Why there are no results."""
    damage: list[str] = field(default_factory=list)
    """Why parts of a bag cannot be read."""
    problems: list[str] = field(default_factory=list)
    backend: str = ""
    rows: list[Row] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    depth_sums: list[list[float]] = field(default_factory=list)
    band_depth_sums: dict[str, list[list[float]]] = field(default_factory=dict)
    obstacle_counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """By distance band."""
    reliability_sums: list[list[float]] = field(default_factory=list)
    network_s: float = 0.0
    total_s: float = 0.0
    """For all frames, reading and scoring included. Start-up and the report's pictures are not."""
    exhibits: list[dict[str, Any]] = field(default_factory=list)
    """The worst frames, as ``gallery`` draws them."""


def _column(rows: Sequence[Row], name: str) -> list[float]:
    return [row[name] for row in rows if row.get(name) is not None]


def _summarize_band(outcomes: Sequence[Outcome], band: str) -> dict[str, Any]:
    tally, counts = DepthTally(), Counter[str]()
    for outcome in outcomes:
        tally.add(outcome.band_depth_sums.get(band, 0))
        counts.update(outcome.obstacle_counts.get(band, {}))
    return {"depth": tally.scores(), "obstacles": summarize_obstacles(counts)}


def _summarize_costmaps_and_bands(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    if not any(outcome.obstacle_counts for outcome in outcomes):
        return {}
    bands = sorted({band for outcome in outcomes for band in outcome.band_depth_sums}, key=parse_band)
    metrics = {"obstacles": _summarize_band(outcomes, ALL_DISTANCES)["obstacles"]}
    return metrics | ({"bands": {band: _summarize_band(outcomes, band) for band in bands}} if bands else {})


def figures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Depth is pooled over pixels, and all else over frames. A group that nothing was measured for is left out."""
    rows, tally = [row for outcome in outcomes for row in outcome.rows], DepthTally()
    drops = sum((Counter(outcome.dropped) for outcome in outcomes), Counter[str]())
    found: dict[str, Any] = {"frames": len(rows), "partial": any(outcome.damage for outcome in outcomes)}
    found |= {"dropped": sum(drops.values()), "dropped_by_cause": dict(drops)}
    if valid := _column(rows, "valid"):
        found["valid"] = float(np.mean(valid))
    for outcome in outcomes:
        tally.add(outcome.depth_sums or 0)
    if scored := sum("coverage" in row for row in rows):
        parts = {"frames": scored, "by_distance": tally.by_distance(), "by_confidence": tally.by_confidence()}
        found["depth"] = tally.scores() | parts
    found |= _summarize_costmaps_and_bands(outcomes)
    for group, columns in _MEANS.items():
        if measured := {name: values for name, column in columns.items() if (values := _column(rows, column))}:
            found[group] = {name: float(np.mean(values)) for name, values in measured.items()}
            found[group]["frames"] = max(map(len, measured.values()))
    if reliability_sums := [outcome.reliability_sums for outcome in outcomes if outcome.reliability_sums]:
        found["confidence"] = summarize_reliability(np.sum(reliability_sums, 0))
    if rows:
        found["timing"] = {
            kind: {name: float(np.percentile(values, rank)) for name, rank in _PERCENTILES.items()}
            for kind in ("latency_ms", "network_ms")
            if (values := _column(rows, kind))
        }
        if network_s := sum(outcome.network_s for outcome in outcomes):
            found["timing"]["overhead"] = (
                sum(outcome.total_s for outcome in outcomes if outcome.network_s) / network_s - 1
            )
    return found


def look_up(found: dict[str, Any], metric: str) -> float | None:
    """Return one of ``METRICS``, which may end in @NEAR:FAR, or None if it was not measured."""
    name, _, band = metric.partition("@")
    value: Any = found.get("bands", {}).get(band) if band else found
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, int | float) else None
