"""Train or fine-tune a model, and write its folder. The same command resumes a stopped run."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lf_perception.cli.options import at_least, positive, whole_between
from lf_perception.errors import InputError, LfpError
from lf_perception.geometry.optics import MAX_PLANES
from lf_perception.geometry.yaml_fields import Field, read_yaml
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, open_model
from lf_perception.pipeline.arguments import disparity_limits
from lf_perception.resources import shipped
from lf_perception.training.settings import ABLATIONS, OPTIMIZERS, PRESETS, Settings

_RECIPES = ("liu", "huang", "epinet")
_LIU_RATE = 8e-4
"""That network has no skips or normalization, and can diverge at the usual rate."""
_SWITCH: dict[str, Any] = {"action": "store_true"}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "preset": ("the architecture, if not that of --init", {"choices": PRESETS, "type": str.lower}),
    "focal": ("a model for focal stacks, and not for camera arrays", _SWITCH),
    "init": ("a preset or model folder to start from, instead of random weights", {}),
    "data": ("your own light fields, named as for 'lfp reconstruct'", {"nargs": "+", "metavar": "FOLDER"}),
    "range": (
        "their disparity in pixels per grid step",
        {"dest": "disparity_range", "type": float, "nargs": 2, "metavar": ("LOW", "HIGH")},
    ),
    "depth_steps": ("of the first stage", {"type": at_least(0)}),
    "view_steps": ("of the second stage", {"type": at_least(0)}),
    "minutes": (
        "train for this long instead of for a number of steps; the stages share it in proportion to their steps",
        {"type": positive},
    ),
    "batch": ("examples per step in each process", {"type": at_least(1)}),
    "optimizer": ("Muon with a falling rate, or plain Adam", {"choices": OPTIMIZERS, "type": str.lower}),
    "learning_rate": (f"at its peak, which for Liu's network is {_LIU_RATE:g} unless given", {"type": positive}),
    "halve_every": ("steps after which Adam's rate halves", {"type": at_least(0), "metavar": "STEPS"}),
    "seed": ("of the weights and the examples", {"type": at_least(0)}),
    "bfloat16": ("faster on processors that have it", _SWITCH),
    "width": ("of a paper's network, if not the paper's", {"type": whole_between(4, 512)}),
    "patch": ("the side of its examples, if not the paper's", {"type": whole_between(24, 512), "metavar": "PIXELS"}),
    "planes": (
        "Huang's network is trained for each",
        {"type": whole_between(2, MAX_PLANES), "nargs": "+", "metavar": "N"},
    ),
    "ablation": ("of Liu's network", {"choices": ABLATIONS, "type": str.lower}),
    "unaided": ("a paper's network without our aids to short training", _SWITCH),
}


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument("--out", type=Path, required=True, help="the model folder to write")
    parser.add_argument("--recipe", help=f"a YAML file of the options below, or a paper's: {', '.join(_RECIPES)}")
    for name, (meaning, form) in _SETTINGS.items():
        default = getattr(Settings, form.get("dest", name))
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=f"{meaning}; default: {default}" if default else meaning,
            **form,
        )
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: %(default)s")
    parser.add_argument(
        "--validate-every",
        type=at_least(1),
        default=500,
        metavar="STEPS",
        help="and save a checkpoint; default: %(default)s",
    )
    parser.add_argument("--licence", help="for the manifest; default: Apache-2.0, or 'unspecified' with --data")


def _value(field: Field, form: dict[str, Any]) -> Any:
    """As the command line would take it."""
    if "nargs" in form:
        return [_value(item, {"type": form.get("type", str)}) for item in field.items()]
    choices = _TRUTHS if form is _SWITCH else form.get("choices")
    if choices and field.text().lower() not in choices:
        raise field.error(f"'{field.text()}' must be one of {', '.join(choices)}.")
    try:
        return _TRUTHS[field.text().lower()] if form is _SWITCH else form.get("type", str)(field.text())
    except (ValueError, argparse.ArgumentTypeError) as error:
        raise field.error(f"{error}. Write it as on the command line.") from None


def _recipe(name: str) -> dict[str, Any]:
    path = shipped("config") / f"{name.lower()}_recipe.yaml" if name.lower() in _RECIPES else Path(name).expanduser()
    fields = read_yaml(path).mapping(optional=list(_SETTINGS))
    return {_SETTINGS[key][1].get("dest", key): _value(field, _SETTINGS[key][1]) for key, field in fields.items()}


def chosen_settings(arguments: argparse.Namespace) -> Settings:
    """The command line goes before the recipe."""
    given = {name: value for name, value in vars(arguments).items() if name in Settings.__annotations__}
    values = (_recipe(arguments.recipe) if arguments.recipe else {}) | given
    if "init" in values and "preset" not in values:
        values["preset"] = open_model(values["init"], FOCAL_STACK if values.get("focal") else CAMERA_ARRAY).preset
    if values.get("preset") == "paper" and not values.get("focal"):
        values.setdefault("learning_rate", _LIU_RATE)
    if "disparity_range" in values:
        values["disparity_range"] = disparity_limits(values["disparity_range"], np.eye(2))
    if values.get("planes") == []:
        raise InputError("The recipe's planes is empty. Give numbers such as [7, 2].")
    return Settings(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})  # type: ignore[arg-type]


@contextmanager
def needing_torch() -> Iterator[None]:
    """For imports of the training package, whose libraries are an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LfpError(f"Training needs {error.name}. In the checkout, run: pip install '.[train]'") from error


def run(arguments: argparse.Namespace) -> dict[str, object] | None:
    """Train."""
    settings = chosen_settings(arguments)
    with needing_torch():
        from lf_perception.training.train import train
    return train(settings, arguments.out, arguments.device, arguments.validate_every, arguments.licence)
