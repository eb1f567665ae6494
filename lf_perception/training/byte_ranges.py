"""What the convolutions of a model's graphs read on simulated frames, so that a CPU can run them in int8."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator

from lf_perception.geometry.optics import Aperture
from lf_perception.inference.cost import CountingBackend
from lf_perception.inference.model_folder import FOCAL_STACK, ByteRanges, ModelFolder
from lf_perception.pipeline.array_method import ArrayMethod
from lf_perception.pipeline.stack import Optics, Stack
from lf_perception.pipeline.synthesizer import Synthesizer
from lf_perception.simulation.flaws import Flaws
from lf_perception.simulation.light_fields import log_uniform, random_light_field
from lf_perception.simulation.stacks import shift_and_add
from lf_perception.training.depth_batches import MAX_RANGE_PX, DepthBatchRenderer

_SIZE, _FRAMES, _RANGE, _TARGET = (128, 96), 12, (-24.0, 24.0), (0.4, 0.6)
_ARRAY_SIZE = (256, 128)
_CLIPPED = 1e-4
"""The share of any frame's values that may lie beyond each end."""


def _array_frames(model: ModelFolder, backend: CountingBackend, rng: Generator) -> Iterator[None]:
    """Run the model on the training distribution: pairs, and groups of four cameras."""
    for partner_count in (1, 3):
        renderer = DepthBatchRenderer(((1, partner_count),), _ARRAY_SIZE, torch.device("cpu"), texture_count=32)
        for _ in range(_FRAMES):
            batch = renderer.render_batch(int(rng.integers(2**31)))
            positions = np.pad(batch.offsets[:, :2].double().numpy(), ((1, 0), (0, 0)))
            low = float(batch.first_plane_px) + 2
            method = ArrayMethod(positions, _ARRAY_SIZE, (low, low + MAX_RANGE_PX - 10), model, backend)
            synthesizer = (
                method.synthesizer(positions.mean(0, keepdims=True))
                if partner_count > 1 and model.architecture["render_width"]
                else None
            )
            method.matcher.load(dict(enumerate(batch.images.permute(0, 2, 3, 1).numpy())))
            method.matcher.solve([0])
            if synthesizer:
                synthesizer.render()
            yield


def _focal_frames(model: ModelFolder, backend: CountingBackend, rng: Generator) -> Iterator[None]:
    """The same for stacks, with narrow and with wide blurs."""
    aperture = Aperture.sampled("square", 5)
    for focus in (np.array([-9.0, 9]), np.linspace(-18, 18, 7)):
        stack = Stack(Optics(focus, 1, "square", np.ones(len(focus))), _SIZE, _RANGE, model, backend, False)
        synthesizer = Synthesizer(stack, np.array([_TARGET]) / 2)
        for frame in range(_FRAMES // 2):
            field = random_light_field(rng, aperture.points, _SIZE, rng.uniform(10, 40), crowded=frame % 4 == 0)
            camera = Flaws(noise=log_uniform(rng, 0.001, 0.02))
            planes = shift_and_add(field, focus.tolist(), cell=aperture.cell)
            stack.load({index: camera.apply(plane, rng) for index, plane in enumerate(planes)})
            synthesizer.render()
            yield


def measure_byte_ranges(model: ModelFolder) -> dict[str, ByteRanges]:
    """By graph."""
    backend, probes, ranges = CountingBackend(computing=True), {}, defaultdict[str, ByteRanges](dict)
    frames = _focal_frames if model.kind == FOCAL_STACK else _array_frames
    for _ in frames(model, backend, np.random.default_rng(0)):
        for *_, call in backend.take_runs():
            if call.key not in probes:
                probes[call.key] = backend.probe(call)
            for name, values in probes[call.key](call).items():
                least, most = np.quantile(values, (_CLIPPED, 1 - _CLIPPED)).astype(float).round(4).tolist()
                low, high = (known := ranges[call.graph.path.stem]).get(name, (0.0, 1e-3))
                known[name] = min(low, least), max(high, most)
    return dict(ranges)
