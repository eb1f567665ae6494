"""Each camera's features, computed once for a frame however many references use them."""

from collections.abc import Iterable

import numpy as np

from lf_perception.inference.array_formats import ArrayGraphs
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.inference.model_folder import Graph
from lf_perception.pipeline.frame import Frame


class FeatureCache:
    """Holds the outputs of the graph ``encode`` on the device."""

    def __init__(self, frame: Frame, graphs: ArrayGraphs) -> None:
        self._frame, self._graphs = frame, graphs
        self._buffers = {
            name: frame.backend.allocate((len(frame.views.host), *shape), np.float32, transferred=False)
            for name, shape in (graphs.shared_features | graphs.reference_features).items()
        }
        count, height, width, _ = frame.views.host.shape
        enlarged_shape = count, height * graphs.zoom, width * graphs.zoom, 3
        self._images = frame.backend.allocate(enlarged_shape, np.uint8, False) if graphs.zoom > 1 else frame.views
        self._plans: dict[int, Plan] = {}
        self._encoded: set[int] = set()

    def invalidate(self) -> None:
        """Mark all features as belonging to an earlier frame."""
        self._encoded.clear()

    def _plan_encoding(self, encode: Graph, camera: int) -> Plan:
        frame, image = self._frame, self._images.part(camera)
        calls = [Call(encode, {"view": image}, {name: buffer.part(camera) for name, buffer in self._buffers.items()})]
        if self._graphs.zoom > 1:
            calls.insert(
                0, Call(frame.model.graphs["enlarge"], {"view": frame.views.part(camera)}, {"enlarged": image})
            )
        return frame.backend.plan(calls)

    def encode_cameras(self, cameras: Iterable[int]) -> None:
        """Compute the current frame's features of those ``cameras`` that have none yet."""
        for camera in cameras:
            if self._graphs.encode and camera not in self._encoded:
                if camera not in self._plans:
                    self._plans[camera] = self._plan_encoding(self._graphs.encode, camera)
                self._frame.timed(self._plans[camera])
                self._encoded.add(camera)

    def get_depth_inputs(self, reference: int) -> dict[str, Buffer]:
        """Return the images and features that the graph ``depth`` takes for this reference camera."""
        if not self._graphs.encode:
            return {"views": self._frame.views}
        image = {"view": self._images.part(reference)} if self._graphs.reads_reference_image else {}
        own = {name: self._buffers[name].part(reference) for name in self._graphs.reference_features}
        return self._buffers | own | image
