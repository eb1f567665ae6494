"""Liu's network and its ablations, all trained alike."""

import sys
from dataclasses import replace
from pathlib import Path

from lf_perception.inference.model_folder import MANIFEST
from lf_perception.training.settings import ABLATIONS, Settings
from lf_perception.training.train import train

_VALIDATE_EVERY = 500


def train_ablations(out: Path, width: int, steps: int) -> dict[str, str]:
    """The model folder of each, by name. What is finished is kept, and what was interrupted resumes."""
    whole = Settings("paper", steps, max(steps // 12, 1), learning_rate=1e-3, width=width, patch=32)
    runs = {"whole": whole} | {name: replace(whole, ablation=name) for name in ABLATIONS}
    runs["no-refinement-unaided"] = replace(runs["no-refinement"], unaided=True)
    folders = {name: out / f"{name}_{width}_{steps}" for name in runs}
    for name, settings in runs.items():
        if not (folders[name] / MANIFEST).exists():
            print(f"Training {name}...", file=sys.stderr)
            train(settings, folders[name], "auto", _VALIDATE_EVERY, None)
    return {name: str(folder) for name, folder in folders.items()}
