"""Check ROS, TensorRT, DDS, /dev/shm, the systemd unit, the engine cache and the models, and give each remedy."""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys

from lf_perception.cli.dds_checks import check_dds_profile, check_service_user
from lf_perception.errors import LfpError
from lf_perception.inference.backends import choose_backend, gpu_present, open_backend, with_reason
from lf_perception.inference.engine_cache import Entry, cache_folder
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, open_model, presets
from lf_perception.pipeline.findings import Finding, Level, summary
from lf_perception.resources import shipped

_SEGMENT_MB, _PROCESSES = 256, 3


def declare(parser: argparse.ArgumentParser) -> None:
    """It has no arguments of its own."""


def _ros() -> Finding:
    # In a process of its own, as a broken install can crash the one that imports it.
    program = "import rclpy.lifecycle, diagnostic_msgs.msg, sensor_msgs.msg"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    if result.returncode:
        cause = (result.stderr.splitlines() or ["it crashed"])[-1]
        return Finding(
            Level.ERROR,
            f"The nodes cannot start ({cause}). Source ROS's setup.bash, "
            "and create any venv with --system-site-packages.",
        )
    if importlib.util.find_spec("tf2_msgs") is None:
        return Finding(Level.WARN, "Without tf2_msgs, /tf_static is not published. Install ros-$ROS_DISTRO-tf2-msgs.")
    return Finding(values={"distribution": os.environ.get("ROS_DISTRO", "unknown")})


def _tensorrt() -> Finding:
    if not gpu_present():
        return Finding(
            Level.WARN, "No NVIDIA GPU found, so the networks run on the CPU. In a container, add --runtime nvidia."
        )
    # If neither GPU backend can start, opening TensorRT's raises the error that has the remedy.
    name, reason = choose_backend()
    backend, _ = open_backend("tensorrt" if name == "cpu" else name)
    if name == "tensorrt" and importlib.util.find_spec("onnx") is None:
        return Finding(
            Level.WARN, "Without onnx, only engines that are already cached can run. Run 'pip install onnx'."
        )
    return Finding(values={"backend": with_reason(backend.name, reason)})


def _shared_memory() -> Finding:
    free_mb = shutil.disk_usage("/dev/shm").free // 2**20
    if free_mb >= _PROCESSES * _SEGMENT_MB:
        return Finding(values={"free_mb": free_mb})
    return Finding(
        Level.ERROR if free_mb < _SEGMENT_MB else Level.WARN,
        f"/dev/shm has {free_mb} MB free, and each process with the DDS profile takes {_SEGMENT_MB}. "
        "Start the container with --shm-size=2g, or clear what crashed processes left with 'fastdds shm clean'.",
    )


def _engine_cache() -> Finding:
    engines = [Entry(path) for path in cache_folder().glob("*.engine")]
    values = {"folder": str(cache_folder()), "engines": len(engines)}
    nearest = next(
        folder for folder in (cache_folder().absolute(), *cache_folder().absolute().parents) if folder.exists()
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding(
            Level.WARN if engines else Level.ERROR,
            "No engine can be stored. Set LFP_CACHE to a writable folder.",
            values,
        )
    if any(engine.read() is None for engine in engines):
        return Finding(Level.WARN, "An engine is damaged. 'lfp build' rebuilds it.", values)
    if gpu_present() and importlib.util.find_spec("tensorrt") and not engines:
        return Finding(Level.WARN, "It is empty, so the first start will take minutes. Run 'lfp build'.", values)
    return Finding(values=values)


def _models() -> Finding:
    for kind in (CAMERA_ARRAY, FOCAL_STACK):
        for name in presets(kind):
            open_model(name, kind)
    if not (names := presets()):
        return Finding(Level.ERROR, f"There are no models in {shipped('models')}. Install lf_perception again.")
    return Finding(values={"presets": names})


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """The status is 1 if any check is an error."""
    findings = {}
    checks = {
        "ros": _ros,
        "tensorrt": _tensorrt,
        "dds": check_dds_profile,
        "shared_memory": _shared_memory,
        "service": check_service_user,
        "engine_cache": _engine_cache,
        "models": _models,
    }
    for name, check in checks.items():
        try:
            findings[name] = check()
        except (LfpError, OSError) as error:
            findings[name] = Finding(Level.ERROR, str(error))
    return summary(findings)
