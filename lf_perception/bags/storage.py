"""One file of a bag, in any of its formats. Each is opened for reading only, and gives what it can."""

import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Protocol

import zstandard
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader, SeekingReader
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_HUMBLE)
"""The messages that we read and write are the same in every ROS 2."""
DAMAGE = (
    McapError,
    sqlite3.DatabaseError,
    rosbag1.ReaderError,
    zstandard.ZstdError,
    struct.error,
    ValueError,
    KeyError,
    RuntimeError,
    OverflowError,
)
"""What the libraries raise on a file that is cut short or corrupt."""

Topic = tuple[str, str]
"""Name and type."""
Record = tuple[Topic, int, bytes]
"""With the time of recording in nanoseconds, and the message in CDR."""


class Storage(Protocol):
    """An open file."""

    def survey(self, counts: Counter[Topic]) -> None:
        """Add up the messages. What precedes any damage is counted before the error is raised."""

    def records(self, names: Collection[str]) -> Iterator[Record]:
        """On these topics, in the order of recording."""


class _Mcap:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._file: BinaryIO = stack.enter_context(path.open("rb"))
        self._summary = None
        with suppress(*DAMAGE, OSError):  # A file that is cut short has no index, and is read from its start.
            self._summary = SeekingReader(self._file).get_summary()

    def survey(self, counts: Counter[Topic]) -> None:
        if not (self._summary and self._summary.statistics):
            for topic, _, _ in self.records(None):
                counts[topic] += 1
            return
        for number, channel in self._summary.channels.items():
            schema = self._summary.schemas.get(channel.schema_id)
            counts[channel.topic, schema.name if schema else ""] += self._summary.statistics.channel_message_counts.get(
                number, 0
            )

    def records(self, names: Collection[str] | None) -> Iterator[Record]:
        self._file.seek(0)
        indexed = bool(self._summary and self._summary.chunk_indexes)
        reader = (SeekingReader if indexed else NonSeekingReader)(self._file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages(names and list(names), log_time_order=indexed):
            yield (channel.topic, schema.name if schema else ""), message.log_time, message.data


class _Sqlite:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        log, mode = Path(f"{path}-wal"), "immutable=1"
        if log.exists() and log.stat().st_size:  # After a crash the last messages are here, and reading them writes.
            scratch = stack.enter_context(TemporaryDirectory())
            shutil.copyfile(log, Path(scratch, log.name))
            path, mode = Path(shutil.copyfile(path, Path(scratch, path.name))), "mode=rw"
        self._database = stack.enter_context(closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)))
        self._database.execute("PRAGMA writable_schema = ON")  # Or a file that is cut short is refused whole.
        self._topics = {row[0]: row[1:] for row in self._database.execute("SELECT id, name, type FROM topics")}

    def survey(self, counts: Counter[Topic]) -> None:
        for (number,) in self._database.execute("SELECT topic_id FROM messages ORDER BY id"):
            counts[self._topics[number]] += 1

    def records(self, names: Collection[str]) -> Iterator[Record]:
        wanted = ",".join(str(int(number)) for number, (name, _) in self._topics.items() if name in names)
        # One at a time, as Python reads a row ahead: a damaged message would take the one before it along.
        query = f"SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? AND topic_id IN ({wanted})"
        last = -1
        while row := self._database.execute(f"{query} ORDER BY id LIMIT 1", (last,)).fetchone():
            last, number, time_ns, raw = row
            yield self._topics[number], time_ns, raw


class _Ros1:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._reader = stack.enter_context(rosbag1.Reader(path))

    def survey(self, counts: Counter[Topic]) -> None:
        for connection in self._reader.connections:
            counts[connection.topic, connection.msgtype] += connection.msgcount

    def records(self, names: Collection[str]) -> Iterator[Record]:
        if connections := [connection for connection in self._reader.connections if connection.topic in names]:
            for connection, time_ns, raw in self._reader.messages(connections):
                kind = connection.msgtype.replace("tf/msg/tfMessage", "tf2_msgs/msg/TFMessage")
                yield (connection.topic, kind), time_ns, bytes(TYPES.ros1_to_cdr(raw, kind))


FORMATS: dict[str, Callable[[Path, ExitStack], Storage]] = {".mcap": _Mcap, ".db3": _Sqlite, ".bag": _Ros1}


def storage_suffix(path: Path) -> str:
    """Such as .mcap, whether or not the file is compressed as a whole."""
    return Path(path.name.lower().removesuffix(".zstd")).suffix


@contextmanager
def open_storage(path: Path) -> Iterator[Storage]:
    """A file that is compressed as a whole is unpacked to a temporary one."""
    with ExitStack() as stack:
        plain = path
        if path.suffix.lower() == ".zstd":
            plain = Path(stack.enter_context(TemporaryDirectory()), path.stem)
            with path.open("rb") as packed, plain.open("wb") as unpacked:
                zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        yield FORMATS[storage_suffix(path)](plain, stack)
