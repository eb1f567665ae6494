"""Between a model in torch and a model folder."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx
from safetensors.torch import load_file, save

from lf_perception.errors import InputError
from lf_perception.inference.model_folder import (
    CAMERA_ARRAY,
    FOCAL_STACK,
    FORMAT_VERSION,
    MANIFEST,
    WEIGHTS,
    Graph,
    ModelFolder,
    sha256,
)
from lf_perception.networks.huang import HuangModel
from lf_perception.networks.model import AnyModel, FocalModel, Model
from lf_perception.staging import stage_outputs
from lf_perception.training.byte_ranges import measure_byte_ranges
from lf_perception.training.half_precision import compress_initializers, half_precision
from lf_perception.training.onnx_graphs import export_graphs

_log = logging.getLogger(__name__)


def write_model(model: AnyModel, folder: Path, training: list[dict[str, Any]], licence: str) -> None:
    """Write the model's files into ``folder``: all of them or, after a failure, none."""
    with stage_outputs(folder) as staging:
        _write_files(model, staging.root, training, licence)


def _write_files(model: AnyModel, folder: Path, training: list[dict[str, Any]], licence: str) -> None:
    folder.mkdir()
    weights = model.cpu().state_dict()
    if isinstance(model, Model):  # Kernels in fp16 halve the largest files, at no measurable cost in accuracy.
        weights |= {name: value.half() for name, value in weights.items() if value.ndim > 2}
        model.load_state_dict(weights)
    (folder / WEIGHTS).write_bytes(save(weights))  # save_file would make it private to this user.
    graphs, files, architecture = {}, [WEIGHTS], asdict(model.architecture)
    for name, graph in export_graphs(model):
        for file, variant in (
            (f"{name}.onnx", compress_initializers(graph)),
            (f"{name}.fp16.onnx", half_precision(graph)),
        ):
            if variant is not None:
                onnx.save(variant, folder / file)
                files.append(file)
        graphs[name] = Graph(path := folder / f"{name}.onnx", sha256(path))
    kind = FOCAL_STACK if isinstance(model, FocalModel | HuangModel) else CAMERA_ARRAY
    unfinished = ModelFolder(folder, kind, architecture, graphs, training)
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "licence": licence,
        **({"origin": origin} if (origin := getattr(model, "origin", "")) else {}),
        "architecture": architecture,
        "graphs": list(graphs),
        **({"byte_ranges": measure_byte_ranges(unfinished)} if not unfinished.network else {}),
        "sha256": {file: sha256(folder / file) for file in files},
        "training": training,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def load_weights(model: AnyModel, folder: ModelFolder) -> None:
    """Load every stored tensor whose name and shape fit ``model``, and warn if any does not."""
    wanted = asdict(model.architecture)
    if folder.network or "network" in wanted:
        for key in ("network", "width", "aided"):
            if wanted.get(key) != folder.architecture.get(key):
                raise InputError(
                    f"{folder.path} has {key} {folder.architecture.get(key, 'ours')}, "
                    f"and this run {wanted.get(key, 'ours')}. "
                    "Set --preset, --width and --unaided as in its manifest, or leave out --init."
                )
    if isinstance(model, Model) and "encode" not in folder.graphs:
        raise InputError(
            f"{folder.path} holds a camera array's networks of model format 1 or 2, which still run but no longer "
            "train. Give a preset as --init, and your light fields as --data."
        )
    own, stored = model.state_dict(), load_file(folder.path / WEIGHTS)
    fitting = {name: value for name, value in stored.items() if name in own and own[name].shape == value.shape}
    if len(fitting) < len(own):
        _log.warning(
            "%d of %d tensors are not in %s, and start untrained.", len(own) - len(fitting), len(own), folder.path
        )
    model.load_state_dict(fitting, strict=False)
