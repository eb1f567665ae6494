"""Write a bag of a simulated rig that moves through a room, with true depth and a reference sensor."""

import argparse
import shutil
from pathlib import Path

from tqdm import tqdm

from lf_perception.cli import options
from lf_perception.errors import InputError
from lf_perception.geometry.rig_file import load_rig, read_without_secrets
from lf_perception.staging import STAGING_PREFIX, stage_outputs

_BYTES_PER_PIXEL = 3


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for the bag and its rig.yaml")
    options.declare_simulated_rig(parser)
    parser.add_argument("--frames", type=options.at_least(1), default=20, help="default: %(default)s")
    parser.add_argument(
        "--rate", type=options.between(0.01, 1000), default=10.0, metavar="HZ", help="default: %(default)s"
    )
    parser.add_argument(
        "--noise", type=options.between(0, 0.5), default=0.004, help="as a share of full scale; default: %(default)s"
    )
    parser.add_argument("--still", action="store_true", help="nothing moves, so that flicker can be measured")
    parser.add_argument("--compressed", action="store_true", help="record the cameras as JPEG")


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Trace and write."""
    from lf_perception.evaluation.simulated_bag import SENSOR, TRUTH, write_simulated_bag  # Slow to import.

    rig, out = load_rig(arguments.rig), arguments.out
    if out.exists() and not (out.is_dir() and all(path.name.startswith(STAGING_PREFIX) for path in out.iterdir())):
        raise InputError(f"{out} exists. Choose a new folder as --out.")
    pixels = [camera.pinhole.size[0] * camera.pinhole.size[1] for camera in rig.cameras if camera.pinhole]
    needed = arguments.frames * _BYTES_PER_PIXEL * sum([*pixels, *pixels[:1] * 2])
    with stage_outputs(out) as staging:
        if needed > (free := shutil.disk_usage(out).free):
            raise InputError(
                f"{arguments.frames} frames take about {needed / 1e9:.0f} GB, and {free / 1e9:.0f} are free. "
                "Ask for fewer."
            )
        staging.write_file("rig.yaml", Path.write_bytes, read_without_secrets(arguments.rig))
        times_s = (
            frame / arguments.rate for frame in tqdm(range(arguments.frames), "tracing", leave=False, unit=" frames")
        )
        write_simulated_bag(staging.root, rig, times_s, arguments.still, arguments.compressed, arguments.noise)
    return {
        "bag": str(out),
        "rig": str(out / "rig.yaml"),
        "frames": arguments.frames,
        "truth": TRUTH,
        "reference": SENSOR,
    }
