"""Rigid mountings from a bag's TF topics."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from lf_perception.bags.reader import Bag
from lf_perception.geometry.rotations import matrix_from_quaternion, pose_matrix

Pose = NDArray[np.float64]
_RIGID = 1e-3
"""Metres or radians by which a transform may vary and still be a mounting."""


def _links(bag: Bag, topic: str) -> Iterator[tuple[str, str, Pose]]:
    for _, _, message in bag.messages([topic]):
        for link in message.transforms:
            at, turn = link.transform.translation, link.transform.rotation
            if abs(np.linalg.norm(quaternion := (turn.x, turn.y, turn.z, turn.w)) - 1) < 0.01:
                pose = pose_matrix(matrix_from_quaternion(quaternion), (at.x, at.y, at.z))
                yield link.child_frame_id.lstrip("/"), link.header.frame_id.lstrip("/"), pose


def _root(frame: str, parents: Mapping[str, tuple[str, Pose]]) -> tuple[str, Pose]:
    pose = np.eye(4)
    for _ in parents:  # Bounded, in case of a loop.
        if frame in parents:
            frame, pose = parents[frame][0], parents[frame][1] @ pose
    return frame, pose


def find_mounting(bag: Bag, frame: str, anchors: Mapping[str, Pose]) -> Pose | None:
    """The pose of ``frame`` in the rig, through any frame whose pose ``anchors`` gives. None if TF does not say.

    The whole bag is searched. Transforms on /tf count only if they never change.
    """
    parents: dict[str, tuple[str, Pose]] = {}
    for topic in ("/tf_static", "/tf"):
        moving = set()
        for child, parent, pose in _links(bag, topic):
            first = parents.setdefault(child, (parent, pose))
            if first[0] != parent or not np.abs(first[1] - pose).max() <= _RIGID:
                moving.add(child)
        parents = {child: link for child, link in parents.items() if child not in moving}
        root, root_from_frame = _root(frame.lstrip("/"), parents)
        for anchor, rig_from_anchor in anchors.items():
            other, root_from_anchor = _root(anchor.lstrip("/"), parents)
            if root and other == root:
                return np.asarray(rig_from_anchor @ np.linalg.inv(root_from_anchor) @ root_from_frame)
    return None
