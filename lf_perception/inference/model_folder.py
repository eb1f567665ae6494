"""Model folders: ONNX graphs, weights to fine-tune from, and a manifest that vouches for them."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lf_perception.errors import InputError
from lf_perception.geometry.grids import DENSE_SIDE
from lf_perception.geometry.rig import MAX_CAMERAS
from lf_perception.resources import shipped

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
CAMERA_ARRAY, FOCAL_STACK = "camera_array", "focal_stack"
_PREFIXES = {CAMERA_ARRAY: "", FOCAL_STACK: "focal_"}
"""Of the shipped folders, by the kind of camera."""
ByteRanges = dict[str, tuple[float, float]]
"""The least and the greatest value of each tensor that a convolution may read as bytes."""


def sha256(path: Path) -> str:
    """The hash by which a manifest knows a file."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Graph:
    """An ONNX file."""

    path: Path
    sha256: str
    half: "Graph | None" = None
    """The same graph with its convolutions in fp16, if it has any."""
    byte_ranges: ByteRanges = field(default_factory=dict)


@dataclass(frozen=True)
class ModelFolder:
    """A folder whose files all match its manifest."""

    path: Path
    kind: str
    architecture: dict[str, Any]
    graphs: dict[str, Graph]
    training: list[dict[str, Any]]
    """The runs that made the weights, oldest first."""
    multiview_preset: str = ""
    """The shipped model that serves this preset's arrays other than pairs, as it is more exact on them."""

    def select_for_cameras(self, camera_count: int) -> "ModelFolder":
        """Return the model that runs an array of this many cameras."""
        return open_model(self.multiview_preset) if self.multiview_preset and camera_count != 2 else self

    @property
    def network(self) -> str:
        """Which paper's network it holds: liu, huang or epinet. Empty for our own."""
        return str(self.architecture.get("network", ""))

    @property
    def preset(self) -> str:
        """The preset whose architecture it has."""
        return str(self.training[-1]["preset"])

    @property
    def most_cameras(self) -> int:
        """That an array may have."""
        return DENSE_SIDE**2 if self.network == "epinet" else MAX_CAMERAS


def presets(kind: str = CAMERA_ARRAY) -> list[str]:
    """The names of the models that come with the package for this kind of camera."""
    prefix, names = _PREFIXES[FOCAL_STACK], (path.parent.name for path in shipped("models").glob(f"*/{MANIFEST}"))
    return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix) == (kind == FOCAL_STACK))


def open_model(preset: str | os.PathLike[str], kind: str = CAMERA_ARRAY) -> ModelFolder:
    """The model of a preset's name or a folder's path."""
    if not isinstance(preset, str | os.PathLike):
        raise InputError(f"preset must be {', '.join(presets(kind))} or a model folder, not {preset!r}.")
    folder = shipped("models") / f"{_PREFIXES[kind]}{preset}" if preset in presets(kind) else Path(preset).expanduser()
    if not (folder / MANIFEST).is_file():
        raise InputError(f"preset '{preset}' is neither {' nor '.join(presets(kind))} nor a folder with a {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{folder} has model format {manifest['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade lf_perception."
            )
        if manifest["kind"] != kind:
            raise InputError(
                f"{folder} is a model for a {manifest['kind'].replace('_', ' ')}, "
                f"and this is a {kind.replace('_', ' ')}. "
                "Choose another, such as fast."
            )
        multiview = f"{preset}_multiview"
        return replace(_verified(folder, manifest), multiview_preset=multiview if multiview in presets(kind) else "")
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged ({error!r}). Copy the model folder again.") from error


def _verified(folder: Path, manifest: dict[str, Any]) -> ModelFolder:
    hashes = manifest["sha256"]
    for name, expected in hashes.items():
        if not (folder / name).is_file() or sha256(folder / name) != expected:
            raise InputError(f"{folder / name} is missing or does not match the manifest. Copy the model folder again.")

    def graph(name: str) -> Graph:
        half = graph(f"{name}.fp16") if f"{name}.fp16.onnx" in hashes else None
        return Graph(
            folder / f"{name}.onnx", hashes[f"{name}.onnx"], half, manifest.get("byte_ranges", {}).get(name, {})
        )

    graphs = {name: graph(name) for name in manifest["graphs"]}
    return ModelFolder(folder, manifest["kind"], manifest["architecture"], graphs, manifest["training"])
