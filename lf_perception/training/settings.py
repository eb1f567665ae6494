"""What a training run is asked to do."""

from dataclasses import dataclass

from lf_perception.errors import InputError

PRESETS = ("fast", "quality", "paper", "epinet")
OPTIMIZERS = ("muon", "adam")
ABLATIONS = ("raw-views", "max-pooling", "no-refinement")
_ONLY_FOR = dict.fromkeys(("width", "patch", "unaided"), ("liu", "huang", "epinet")) | {
    "planes": ("huang",),
    "ablation": ("liu",),
}


@dataclass(frozen=True)
class Settings:
    """Everything that decides the resulting weights. A run resumes only under the same settings."""

    preset: str = "fast"
    depth_steps: int = 20_000
    view_steps: int = 10_000
    minutes: float = 0.0
    """A wall-clock budget, which the stages share in proportion to their steps; 0 is none."""
    batch: int = 2
    """Examples per step in each process."""
    learning_rate: float = 3e-3
    seed: int = 0
    init: str | None = None
    """A preset or model folder to start from."""
    data: tuple[str, ...] = ()
    """Folders of the user's own light fields."""
    disparity_range: tuple[float, float] = (-4.0, 4.0)
    """Of those light fields, in pixels per grid step."""
    bfloat16: bool = False
    focal: bool = False
    """Whether the model is for focal stacks, and not for camera arrays."""
    optimizer: str = "muon"
    """One of ``OPTIMIZERS``."""
    halve_every: int = 0
    """Steps after which Adam's rate halves; 0 is never."""

    # The rest is for the papers' networks.
    width: int = 0
    """Channels; 0 is the paper's."""
    patch: int = 0
    """The side of an example in pixels; 0 is the paper's."""
    planes: tuple[int, ...] = (7, 2)
    """Huang's network is trained once for each of these counts."""
    ablation: str = ""
    """One of ``ABLATIONS``, for Liu's network."""
    unaided: bool = False
    """Whether to leave out the aids to short training that docs/papers.md lists."""

    def __post_init__(self) -> None:
        if self.preset == "epinet" and self.focal:
            raise InputError("EPINet is for camera arrays. Leave out --focal, or choose the preset paper.")
        if self.halve_every and self.optimizer != "adam":
            raise InputError("--halve-every is for Adam. Leave it out, or add --optimizer adam.")
        if len(set(self.planes)) < len(self.planes):
            raise InputError("--planes repeats a number. Give each once.")
        network = {"paper": "huang" if self.focal else "liu"}.get(self.preset, self.preset)
        for name, takers in _ONLY_FOR.items():
            if getattr(self, name) != getattr(Settings, name) and network not in takers:
                raise InputError(
                    f"--{name} is only for the network of {' or '.join(takers)}, and this is {network}. Leave it out, "
                    "or change --preset and --focal."
                )
