"""What evaluating a bag costs beyond the networks, and whether its memory grows with the bag."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lf_perception.errors import LfpError
from lf_perception.evaluation.executors import run_all
from lf_perception.evaluation.jobs import Job
from lf_perception.evaluation.memory import peak_memory_mb
from lf_perception.evaluation.outcome import figures
from lf_perception.evaluation.request import Request
from lf_perception.evaluation.simulated_bag import SENSOR, write_simulated_bag
from lf_perception.geometry.rig_file import load_rig
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.resources import shipped

_FRAMES = (20, 200)


def _measure(job: Job) -> dict[str, Any]:
    if (outcome := job.run()).error:
        raise LfpError(outcome.error)
    timing = figures([outcome])["timing"]
    return {
        "network_ms": timing["network_ms"]["p50"],
        "overhead": timing["overhead"],
        "peak_memory_mb": peak_memory_mb(),
    }


def time_bags(preset: str, backend: str) -> dict[str, Any]:
    """The demo's four VGA cameras against an offset reference, each bag in a fresh process."""
    rig, request = load_rig(shipped("config") / "demo_rig.yaml"), Request(Options(preset, backend), truth=SENSOR)
    with TemporaryDirectory() as scratch:
        jobs = [Job(f"{frames} frames", Path(scratch, str(frames)), rig, request, Path(scratch)) for frames in _FRAMES]
        for job, frames in zip(jobs, _FRAMES, strict=True):
            write_simulated_bag(job.path, rig, (frame / 10 for frame in range(frames)), False, False, 0.004)
        return {
            job.name: str(result) if isinstance(result, BaseException) else result
            for job, result in run_all(_measure, jobs, 1)
        }
