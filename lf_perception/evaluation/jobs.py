"""The evaluation of one input, as something that can be sent to another process and stored when done."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from lf_perception.bags.reader import bag_files
from lf_perception.errors import InputError, LfpError
from lf_perception.evaluation.bag_run import evaluate_bag
from lf_perception.evaluation.data_sets import evaluate_data_set
from lf_perception.evaluation.outcome import Outcome
from lf_perception.evaluation.request import Request
from lf_perception.evaluation.stereo_datasets import EXPECTED_LAYOUTS, find_datasets, find_scenes
from lf_perception.evaluation.stereo_run import evaluate_stereo_dataset
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rig import Rig
from lf_perception.geometry.rig_file import load_rig
from lf_perception.imaging.view_folder import holds_views
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, MANIFEST, open_model, sha256

RESULT = "result.json"


@cache
def _code() -> list[str]:
    """Not the version number, which stays the same between releases."""
    return [sha256(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))]


def expand_inputs(paths: Sequence[Path]) -> list[Path]:
    """Replace each directory that contains stereo data sets by those data sets."""
    return [dataset for path in paths for dataset in (not bag_files(path) and find_datasets(path)) or [path]]


def names_of(paths: Sequence[Path]) -> list[str]:
    """Each path's last part, with as many parents as tell it from the others."""
    parts = [path.resolve().parts for path in paths]
    if repeated := [path for path, count in Counter(parts).items() if count > 1]:
        raise InputError(f"{Path(*repeated[0])} is given twice. Give each input once.")
    tails = Counter(own[-depth:] for own in parts for depth in range(1, len(own) + 1))
    names = ("/".join(next(own[-d:] for d in range(1, len(own) + 1) if tails[own[-d:]] == 1)) for own in parts)
    return [name.encode(errors="replace").decode() for name in names]


@dataclass(frozen=True)
class Job:
    """A bag, a stereo data set or a directory of views. Without a ``rig``, a recording's own rig.yaml is taken."""

    name: str
    path: Path
    rig: Rig | None
    request: Request
    out: Path

    @property
    def folder(self) -> Path:
        """For what is kept of this input alone."""
        mark = hashlib.sha256(bytes(self.path)).hexdigest()[:8]
        return self.out / "inputs" / (re.sub(r"[^\w-]+", "_", self.path.name)[:60] + f"-{mark}")

    def _rig(self) -> Rig:
        kept = [path for path in (self.path / "rig.yaml", self.path.with_name("rig.yaml")) if path.is_file()]
        if not (self.rig or kept):
            raise InputError(f"There is no rig.yaml in or beside {self.path}. Give the rig file as --rig.")
        return self.rig or load_rig(kept[0])

    @cached_property
    def fingerprint(self) -> str:
        """It changes with the input's files, the rig, the model, the mask, the request and our own code."""
        options, recorded = self.request.options, bag_files(self.path)
        rig = self._rig() if recorded else None
        model = open_model(
            options.preset, FOCAL_STACK if self.request.planes or isinstance(rig, FocalRig) else CAMERA_ARRAY
        )
        files = recorded or [path for scene in find_scenes(self.path) for path in scene.list_existing_paths()]
        files = [*(files or sorted(self.path.glob("*"))), *([Path(options.mask)] if options.mask else [])]
        stats = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return hashlib.sha256(
            ascii((_code(), self.request, rig, sha256(model.path / MANIFEST), stats)).encode()
        ).hexdigest()

    def stored(self) -> Outcome | None:
        """What an earlier run left, for whatever fingerprint."""
        try:
            return Outcome(**json.loads((self.folder / RESULT).read_bytes()) | {"name": self.name})
        except (OSError, ValueError, TypeError):
            return None

    def stored_text(self, outcome: Outcome) -> str:
        """What ``stored`` reads back."""
        return json.dumps(asdict(replace(outcome, fingerprint=self.fingerprint)))

    def run(self, progress: bool = False) -> Outcome:
        """A fault of the input becomes the outcome's ``error``."""
        try:
            if not self.path.exists():
                raise InputError(f"{self.path} does not exist. Check the path; on a cluster, every worker must see it.")
            if not bag_files(self.path):
                if scenes := find_scenes(self.path):
                    return evaluate_stereo_dataset(self.name, scenes, self.request, progress)
                if self.path.is_dir() and holds_views(self.path):
                    return evaluate_data_set(self.name, self.path, self.request)
                raise InputError(
                    f"{self.path} is neither a bag (.mcap, .db3 or .bag, or a folder of them) nor a folder of views, "
                    f"and has no stereo data set with ground truth: {EXPECTED_LAYOUTS}."
                )
            output = self.folder / "outputs" if self.request.write_bag else None
            return evaluate_bag(self.name, self.path, self._rig(), self.request, output, progress)
        except (LfpError, OSError) as error:
            return Outcome(self.name, error=str(error))
