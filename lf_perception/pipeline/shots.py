"""Shots of a calibration board, from a folder or a bag."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lf_perception.bags.reader import Bag, absolute, bag_files
from lf_perception.errors import InputError
from lf_perception.geometry.rig import MAX_CAMERAS, Camera
from lf_perception.geometry.rig_file import topic_for
from lf_perception.imaging.encodings import decode, stamp_ns
from lf_perception.imaging.files import natural_order, read_image
from lf_perception.imaging.view_folder import image_files
from lf_perception.pipeline.synchronizer import Synchronizer

MAX_SHOTS = 300
_BAG_SHOTS = 60
_BAG_TOLERANCE_NS = 50_000_000
"""The board is held still, so free-running cameras will do. Shots in which it moved are rejected later."""


@dataclass(frozen=True)
class Shots:
    """The cameras' topics by name, and their images: camera, shot and a way to load it."""

    topics: dict[str, str]
    images: Iterator[tuple[int, int, Callable[[], NDArray[np.uint8]]]]


def _from_folder(folder: Path, wanted: Sequence[Camera]) -> Shots:
    loose, files = image_files(folder), defaultdict(list)
    for path in (
        path for inner in folder.iterdir() if inner.is_dir() and inner.name[0] != "." for path in image_files(inner)
    ):
        files[path.parent.name].append((path.stem.lower().removeprefix(path.parent.name.lower()).strip("_-"), path))
    for path in [] if files else loose:
        if match := re.fullmatch(r"(.+?)[_-](\d+)|(.*\D)(\d+)", path.stem):
            files[(match[1] or match[3]).lower()].append((match[2] or match[4], path))
    if not files:
        raise InputError(
            f"{folder} has no shots. Lay them out as CAMERA/SHOT.png, or name them like left01.png and right01.png."
        )
    topics = {camera.name: camera.topic for camera in wanted} or {
        name: topic_for(name) for name in sorted(files, key=natural_order)
    }
    by_name = {
        name.lower(): [(str(natural_order(shot)), path) for shot, path in found] for name, found in files.items()
    }
    if absent := [name for name in topics if name.lower() not in by_name]:
        raise InputError(f"{folder} has no shots of {', '.join(absent)}. It has those of {', '.join(sorted(files))}.")
    shots = sorted({shot for name in topics for shot, _ in by_name[name.lower()]})
    if len(shots) > MAX_SHOTS:
        raise InputError(
            f"{folder} has {len(shots)} shots, and the limit is {MAX_SHOTS}. Twenty to sixty varied ones are enough."
        )
    images = (
        (camera, shots.index(shot), partial(read_image, path))
        for camera, name in enumerate(topics)
        for shot, path in by_name[name.lower()]
    )
    return Shots(topics, images)


def _bag_images(bag: Bag, topics: list[str], every: int) -> Iterator[tuple[int, int, Callable[[], NDArray[np.uint8]]]]:
    synchronizer: Synchronizer[Any] = Synchronizer(len(topics), _BAG_TOLERANCE_NS, periods=0.8)
    for topic, _, message in bag.messages(topics):
        images = synchronizer.add(topics.index(topic), stamp_ns(message), message)
        if images and (synchronizer.sets - 1) % every == 0:
            yield from (
                (camera, (synchronizer.sets - 1) // every, partial(decode, image)) for camera, image in images.items()
            )
    if not synchronizer.sets:
        raise InputError(
            f"No images in {bag.path} were stamped within {_BAG_TOLERANCE_NS // 10**6} ms of each other. "
            "Check the cameras' clocks."
        )


def _from_bag(path: Path, wanted: Sequence[Camera]) -> Shots:
    bag = Bag(path)
    counts = bag.image_counts
    topics = {camera.name: absolute(camera.topic) for camera in wanted}
    if not topics:
        found = [t for t in sorted(counts, key=natural_order) if re.search(r"/image(_raw)?(/compressed)?$", t)] or list(
            counts
        )
        bases = {
            topic.removesuffix("/compressed"): topic
            for topic in found
            if topic.removesuffix("/compressed") not in set(found) - {topic}
        }
        names = [base.strip("/").rpartition("/")[0].replace("/", "_") for base in bases]
        if not all(names) or len(set(names)) < len(names):
            names = [base.strip("/").replace("/", "_") for base in bases]
        topics = dict(zip(names, bases.values(), strict=True))
    if not topics or not all(counts.get(topic) for topic in topics.values()):
        raise InputError(
            f"{path} lacks images on {', '.join(set(topics.values()) - set(counts)) or 'any topic'}. "
            f"It has images on: {', '.join(counts) or 'none'}."
        )
    every = -(-min(counts[topic] for topic in topics.values()) // _BAG_SHOTS)
    return Shots(topics, _bag_images(bag, list(topics.values()), every))


def open_shots(path: Path, wanted: Sequence[Camera] = ()) -> Shots:
    """Of the ``wanted`` cameras, or else of all that are there. A bag gives up to 60, evenly spread."""
    shots = (_from_bag if bag_files(path) else _from_folder)(path, wanted)
    if not 2 <= len(shots.topics) <= MAX_CAMERAS:
        raise InputError(
            f"{path} has the cameras {', '.join(shots.topics)}, and a rig takes 2 to {MAX_CAMERAS}. "
            "Choose them with --rig."
        )
    return shots
