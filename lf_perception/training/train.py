"""A whole training job: from settings to a model folder."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from lf_perception.errors import InputError
from lf_perception.imaging.view_folder import open_views
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, MANIFEST, open_model
from lf_perception.networks import epinet, huang, liu
from lf_perception.networks.model import FOCAL_PRESETS, PRESETS, AnyModel, FocalModel, Model
from lf_perception.training.disparity_stage import OWN_CROP_SIZE
from lf_perception.training.export import load_weights, write_model
from lf_perception.training.fields import OwnFields
from lf_perception.training.settings import Settings
from lf_perception.training.stage_plans import plan_stages
from lf_perception.training.trainer import Trainer

CHECKPOINT = "checkpoint.safetensors"


def _own_fields(settings: Settings) -> OwnFields:
    fields = tuple(open_views(Path(folder)).light_field() for folder in settings.data)
    width, height = OWN_CROP_SIZE if settings.preset in PRESETS else (max(settings.patch, 112) + 40,) * 2
    for folder, field in zip(settings.data, fields, strict=True):
        count, rows, columns, _ = field.views.shape
        if count < 3 or columns < width or rows < height:
            raise InputError(
                f"{folder} has {count} views of {columns}x{rows}. "
                f"Training needs three or more of at least {width}x{height}."
            )
    return OwnFields(fields, settings.disparity_range)


def _device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch sees no CUDA GPU. Install a CUDA build of torch, or use --device cpu.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    return device


def build_model(settings: Settings) -> AnyModel:
    """With untrained weights."""
    width, aided = settings.width, not settings.unaided
    if settings.preset == "epinet":
        return epinet.EpiModel(epinet.Architecture(width or epinet.WIDTH, aided))
    if settings.preset == "paper" and settings.focal:
        return huang.HuangModel(huang.Architecture(width or huang.WIDTH, aided, settings.planes))
    if settings.preset == "paper":
        return liu.LiuModel(liu.Architecture(width or liu.WIDTH, aided, settings.ablation))
    return FocalModel(FOCAL_PRESETS[settings.preset]) if settings.focal else Model(PRESETS[settings.preset])


def train(
    settings: Settings, out: Path, device_name: str, validate_every: int, licence: str | None
) -> dict[str, Any] | None:
    """Train or resume, then write the model. Returns the run's record, except on torchrun's other processes."""
    if (out / MANIFEST).exists() and not (out / CHECKPOINT).exists():
        raise InputError(
            f"{out} already holds a model. Choose another --out; to fine-tune this one, give it as --init."
        )
    own, device = _own_fields(settings), _device(device_name)
    torch.manual_seed(settings.seed)
    start = (
        None if settings.init is None else open_model(settings.init, FOCAL_STACK if settings.focal else CAMERA_ARRAY)
    )
    if start and start.network and settings.preset not in PRESETS:
        settings = replace(settings, width=settings.width or start.architecture["width"])
    model, history = build_model(settings), start.training if start else []
    if start:
        load_weights(model, start)
    out.mkdir(parents=True, exist_ok=True)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        run = Trainer(model.to(device), settings, own, out / CHECKPOINT, validate_every)
        run.train(plan_stages(model, settings))
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
    if run.rank > 0:
        return None
    # Folder names, not paths: a manifest is passed on with the model.
    names = {
        "data": [Path(folder).resolve().name for folder in settings.data],
        "init": settings.init and Path(settings.init).name,
    }
    record = (
        asdict(settings)
        | names
        | {"processes": run.process_count, "device": device.type, "torch": str(torch.__version__)}
    )
    progress = run.progress
    record |= {"minutes": round(sum(progress.stage_seconds.values()) / 60, 1), "steps_done": progress.steps}
    record |= {"discarded_steps": progress.discarded_steps, "validation": progress.validation}
    simulated_only = not any(earlier["data"] for earlier in (*history, record))
    write_model(model, out, [*history, record], licence or ("Apache-2.0" if simulated_only else "unspecified"))
    return record
