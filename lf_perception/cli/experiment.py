"""Run one of the papers' experiments, for their networks and ours side by side."""

import argparse
from pathlib import Path

from lf_perception.cli import options
from lf_perception.cli.train import needing_torch
from lf_perception.errors import InputError
from lf_perception.evaluation.quality import data_folder
from lf_perception.geometry.grids import square_grid
from lf_perception.imaging.view_folder import open_views
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, open_model

_CROPS_PX = {"corners": 0, "scattered": 192, "ablations": 192, "cost": 0, "focal": 0}


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    add = parser.add_argument
    add(
        "name",
        choices=_CROPS_PX,
        type=str.lower,
        help="Liu's: 2x2 to 7x7; 2 to 5 inputs to 5x5 and 7x7; the ablations; time and cost. "
        "Huang's: depth from focal stacks and from the light field",
    )
    add("--presets", nargs="+", default=["paper", "fast", "quality"], help="or model folders; default: %(default)s")
    add("--scenes", type=Path, nargs="+", metavar="FOLDER", help="light fields; default: two in $LFP_DATA")
    add(
        "--crop",
        type=options.at_least(0),
        metavar="PIXELS",
        help="score a central square of the views, or with 0 all; default: 192 for scattered and ablations",
    )
    options.declare_backend(parser)
    add = parser.add_argument_group("ablations", "Each is trained first, unless --out holds it.").add_argument
    add("--out", type=Path, default=Path("ablations"), help="for their model folders; default: ablations")
    add("--width", type=options.whole_between(4, 512), default=8, help="default: %(default)s")
    add("--steps", type=options.at_least(1), default=2000, help="default: %(default)s")


def _scenes(arguments: argparse.Namespace) -> list[Path]:
    names = ("hci/cotton", "hci/pens") if arguments.name == "focal" else ("hci/bicycle", "lytro/2067")
    if not arguments.scenes and not data_folder().is_dir():
        raise InputError(f"The public data is not in {data_folder()}. Set LFP_DATA, or give light fields as --scenes.")
    scenes = [path.resolve() for path in arguments.scenes or (data_folder() / name for name in names)]
    for scene in scenes:
        open_views(scene).around_centre(square_grid(7))
    if len({scene.name for scene in scenes}) < len(scenes):
        raise InputError("Two of --scenes have the same name, by which results are listed. Rename one.")
    return scenes


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Everything is checked before the long work begins."""
    from lf_perception.evaluation.experiments import Bench  # These are slow to import.
    from lf_perception.evaluation.focal_experiment import compare_depth

    scenes = [] if arguments.name == "cost" else _scenes(arguments)
    presets = {preset: preset for preset in arguments.presets}
    for preset in presets:
        open_model(preset, FOCAL_STACK if arguments.name == "focal" else CAMERA_ARRAY)
    if arguments.name == "focal":
        return compare_depth(scenes, list(presets), arguments.backend)
    if arguments.name == "ablations":
        with needing_torch():
            from lf_perception.training.ablations import train_ablations
        presets = train_ablations(arguments.out, arguments.width, arguments.steps) | presets
    crop_px = _CROPS_PX[arguments.name] if arguments.crop is None else arguments.crop
    figures: dict[str, object] = getattr(Bench(scenes, arguments.backend, crop_px), arguments.name)(presets)
    return figures
