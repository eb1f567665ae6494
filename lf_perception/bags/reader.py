"""Messages from a bag: split or whole, finished or cut short. Its files say what it holds, so it needs no metadata."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags.serde import SerdeError

from lf_perception.bags.storage import DAMAGE, FORMATS, TYPES, Topic, open_storage, storage_suffix
from lf_perception.errors import InputError
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.imaging.files import natural_order

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_READ_TYPES = (*IMAGE_TYPES, "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_STEMS = (
    r"(?P<index>\d+)_(?P<prefix>.*)_\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d",  # Lyrical: 0_bag_2026_06_01-10_00_07.mcap
    r"(?P<prefix>.*)_(?P<index>\d+)",  # Earlier releases: bag_0.mcap
)
_SPLIT_PATTERNS = [re.compile(rf"{stem}\.(?:mcap|db3|bag)(?:\.zstd)?", re.IGNORECASE) for stem in _STEMS]
_LISTED_FILE = re.compile(r"""[-:[,] *["']?(?:[^\n:,]*/)?([^\n:,/"']{1,255}\.(?:mcap|db3))""")


def _match_split(file_name: str) -> re.Match[str] | None:
    """Return the ``prefix`` and ``index`` of a file that a recorder has numbered."""
    return next(filter(None, (pattern.fullmatch(file_name) for pattern in _SPLIT_PATTERNS)), None)


def absolute(topic: str, namespace: str = "/") -> str:
    """The name under which a bag holds a topic."""
    return topic if topic.startswith("/") else "/".join(["", *filter(None, namespace.split("/")), topic])


def bag_files(path: Path) -> list[Path]:
    """The files of the bag at ``path``, or inside it as ``lfp record`` leaves one, in order. Empty if there is none."""
    if not path.is_dir():
        return [path] if path.is_file() and storage_suffix(path) in FORMATS else []
    for folder in filter(Path.is_dir, (path, path / "bag")):
        files = {file for file in folder.iterdir() if storage_suffix(file) in FORMATS and file.name[0] != "."}
        # A recorder that stopped while compressing leaves a file twice.
        files -= {file.with_name(f"{file.name}.zstd") for file in files}
        if files:
            return sorted(files, key=lambda file: natural_order(file.name))
    return []


class Bag:
    """A bag's topics, and its messages as a stream. It is only read."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, bag_files(path)
        if not self.files:
            raise InputError(f"{path} is not a bag. Give an .mcap, .db3 or .bag file, or a folder of them.")
        self.damage: dict[str, str] = {}
        """What is wrong with each file that cannot be read in full. It grows as the bag is read."""
        self._check_splits()
        self._held = {file: Counter[Topic]() for file in self.files}
        for file, counts in self._held.items():
            try:
                with open_storage(file) as storage:
                    storage.survey(counts)
            except DAMAGE as error:
                self._note(file, error)
        self.counts, self.types = Counter[str](), dict[str, str]()
        for (name, kind), count in sorted(sum(self._held.values(), Counter()).items()):
            self.counts[absolute(name)] += count
            self.types[absolute(name)] = kind
        if not self.counts:
            raise InputError(f"{path} holds no readable message. {' '.join(self.damage.values())}".strip())
        self.image_counts = {name: count for name, count in self.counts.items() if self.types[name] in IMAGE_TYPES}

    def _check_splits(self) -> None:
        splits = [_match_split(file.name) for file in self.files]
        if len(splits) > 1 and (
            not all(splits) or len({re.sub(r"[\d_-]+$", "", m["prefix"]) for m in splits if m}) > 1
        ):
            raise InputError(
                f"{self.path} holds several bags, such as {self.files[0].name} and {self.files[-1].name}. "
                "Give each one's path."
            )
        numbers = [int(split["index"]) for split in splits if split]
        if len(set(numbers)) < len(numbers):
            raise InputError(f"{self.path} holds several bags with the same split numbers. Give each one's path.")
        metadata = self.files[0].with_name("metadata.yaml")
        names = _LISTED_FILE.findall(metadata.read_text("utf-8", "replace")) if metadata.is_file() else []
        listed = [int(split["index"]) for split in map(_match_split, names) if split and len(split["index"]) <= 6]
        if self.path.is_dir() and numbers:
            highest = min(max([*numbers, *listed]), min(numbers) + 10_000)
            for number in sorted({*range(min(numbers), highest + 1), *listed} - set(numbers)):
                self.damage[f"split {number}"] = f"Split {number} is missing."

    def _note(self, file: Path, error: Exception) -> None:
        remedy = " Try 'rosbag reindex' on a copy." * (storage_suffix(file) == ".bag")
        self.damage.setdefault(
            file.name, f"{file.name} is cut short or damaged ({str(error) or type(error).__name__}).{remedy}"
        )

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of recording in nanoseconds, and message: images, camera_infos and transforms."""
        for file, held in self._held.items():
            if not (names := {name for name, kind in +held if absolute(name) in topics and kind in _READ_TYPES}):
                continue
            try:
                with open_storage(file) as storage:
                    for (name, kind), time_ns, raw in storage.records(names):
                        try:
                            packed = raw.startswith(zstandard.FRAME_HEADER)
                            message = TYPES.deserialize_cdr(zstandard.decompress(raw) if packed else raw, kind)
                        except (*DAMAGE, SerdeError, AssertionError, IndexError) as error:
                            self._note(file, error)
                            continue
                        yield absolute(name), time_ns, message
            except (*DAMAGE, SerdeError) as error:
                self._note(file, error)

    def first(self, topic: str) -> Any:
        """A topic's first message, or None."""
        return next((message for _, _, message in self.messages([topic])), None)

    def resolved(self, rig: Rig, namespace: str = "/") -> Rig:
        """The rig on this bag's topics. A camera that was recorded only compressed is taken from there."""

        def recorded(camera: Camera) -> str:
            topic = absolute(camera.topic, namespace)
            return (
                f"{topic}/compressed"
                if f"{topic}/compressed" in self.image_counts and topic not in self.image_counts
                else topic
            )

        return rig.with_topics(recorded)

    def require(self, topics: Collection[str]) -> None:
        """Refuse a bag that has no images on one of these topics."""
        if missing := sorted(set(topics) - self.image_counts.keys()):
            others = [name for name in self.counts if name not in self.image_counts]
            raise InputError(
                f"{self.path} has no images on {', '.join(missing)}. It has images on: "
                f"{', '.join(self.image_counts) or 'none'}. "
                f"Its other topics are: {', '.join(others) or 'none'}."
            )
