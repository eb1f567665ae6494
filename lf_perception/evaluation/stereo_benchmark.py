"""The parts of ``lfp bench`` that score real stereo pairs. Fractions are reported in percent."""

from pathlib import Path
from typing import Any

from lf_perception.evaluation.checkerboard import load_checkerboard_samples
from lf_perception.evaluation.jobs import names_of
from lf_perception.evaluation.outcome import Outcome, figures
from lf_perception.evaluation.request import Request
from lf_perception.evaluation.stereo_datasets import find_datasets, find_scenes
from lf_perception.evaluation.stereo_run import evaluate_samples, evaluate_stereo_dataset


def _summarize_outcome(outcome: Outcome, score_names: tuple[str, ...]) -> dict[str, Any]:
    metrics = figures([outcome])
    percentages = {
        f"{prefix}{name}_percent": 100 * metrics[group][name] if name in metrics[group] else None
        for prefix, group in (("", "disparity"), ("sgbm_", "sgbm"))
        for name in score_names
    }
    reliability = {
        f"{row['from']:.1f} to {row['to']:.1f}": {key: row[key] for key in ("pixels", "mean_confidence", "within_1px")}
        for row in metrics["confidence"]["reliability"]
    }
    return {
        "scenes": metrics["frames"],
        **percentages,
        "ms": sum(row["latency_ms"] for row in outcome.rows) / len(outcome.rows),
        "sgbm_ms": metrics["sgbm"]["latency_ms"],
        "confidence_ece": metrics["confidence"]["ece"],
        "reliability": reliability,
    }


def score_datasets(directory: Path, request: Request) -> dict[str, Any]:
    """Return the metrics of each KITTI, ETH3D or Middlebury 2014 set at or below ``directory``, by name."""
    paths = find_datasets(directory.resolve())
    outcomes = (
        evaluate_stereo_dataset(name, find_scenes(path), request, progress=True)
        for name, path in zip(names_of(paths), paths, strict=True)
    )
    return {
        outcome.name: {key: outcome.rows[0][key] for key in ("dataset", "downsample")}
        | _summarize_outcome(outcome, ("bad", "coverage", "outliers"))
        for outcome in outcomes
    }


def score_checkerboard(directory: Path, request: Request) -> dict[str, Any]:
    """Return the metrics on the checkerboard of the calibration images in ``directory``."""
    outcome = evaluate_samples(directory.name, load_checkerboard_samples(directory), request)
    return _summarize_outcome(outcome, ("valid_within_1px", "bad", "coverage"))
