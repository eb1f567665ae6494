import shutil
import sqlite3

import numpy as np
import pytest
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter

from lf_perception import InputError
from lf_perception.bags.reader import Bag
from lf_perception.bags.storage import TYPES

from support.bags import contents, image_record, write_all, write_ros1, write_splits

NOISE = np.random.default_rng(0).integers(0, 256, (36, 400, 900, 3), np.uint8)
RECORDS = [("/cam/image_raw", number + 1, image_record(image, number + 1)) for number, image in enumerate(NOISE)]


def stamps(bag):
    found = [message for _, _, message in bag.messages(["/cam/image_raw"])]
    assert all(np.array_equal(message.data, NOISE[message.header.stamp.nanosec - 1].ravel()) for message in found)
    return [message.header.stamp.nanosec for message in found]


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        ("mcap", None),
        ("mcap", "file"),
        ("mcap", "storage"),
        ("sqlite3", None),
        ("sqlite3", "file"),
        ("sqlite3", "message"),
    ],
)
def test_every_storage_and_compression_reads_as_a_folder_or_a_bare_file(tmp_path, storage, compression):
    folder = write_all(tmp_path / "bag", RECORDS[:3], storage, compression).rename(tmp_path / "50% #1?")
    before = contents(folder)
    for path in (folder, *folder.glob("bag*")):
        bag = Bag(path)
        assert (stamps(bag), bag.image_counts, bag.damage) == ([1, 2, 3], {"/cam/image_raw": 3}, {})
    assert contents(folder) == before


def test_lyricals_split_names_are_one_bag_in_order(tmp_path):
    directory = write_splits(tmp_path / "run", [[record] for record in RECORDS[:12]])
    names = [f"{index}_my_run_2026_06_01-10_{index:02}_07.mcap" for index in range(13)]
    for index, name in enumerate(names[:12]):
        next(directory.glob(f"run_{index}.*")).rename(directory / name)
    (directory / "metadata.yaml").write_text("relative_file_paths:\n" + "".join(f"  - {name}\n" for name in names))
    bag = Bag(directory)
    assert (stamps(bag), list(bag.damage)) == (list(range(1, 13)), ["split 12"])
    (directory / names[3]).rename(directory / names[3].replace("my_run", "other"))
    with pytest.raises(InputError, match="several bags"):
        Bag(directory)


def test_a_ros_1_bag_reads(tmp_path):
    assert stamps(Bag(write_ros1(tmp_path / "old.bag", RECORDS[:3]))) == [1, 2, 3]


@pytest.mark.parametrize(
    "settings", [{"use_chunking": False}, {"compression": CompressionType.LZ4, "use_statistics": False}]
)
def test_an_mcap_without_an_index_or_statistics_reads(tmp_path, settings):
    with (tmp_path / "fast.mcap").open("wb") as file:
        writer = McapWriter(file, **settings)
        writer.start()
        channel = writer.register_channel(
            "/cam/image_raw", "cdr", writer.register_schema("sensor_msgs/msg/Image", "ros2msg", b"")
        )
        for _, time_ns, message in RECORDS[:3]:
            writer.add_message(channel, time_ns, bytes(TYPES.serialize_cdr(message, message.__msgtype__)), time_ns)
        writer.finish()
    assert stamps(Bag(tmp_path / "fast.mcap")) == [1, 2, 3]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_twelve_splits_with_no_metadata_and_the_last_cut_short(tmp_path, storage):
    folder = write_splits(tmp_path / "run", [RECORDS[first : first + 3] for first in range(0, 36, 3)], storage)
    [last] = folder.glob("run_11.*")
    last.write_bytes(last.read_bytes()[: last.stat().st_size * 5 // 6])
    before, bag = contents(folder), Bag(folder)
    assert stamps(bag) == list(range(1, 36))
    assert list(bag.damage) == [last.name]
    assert contents(folder) == before


def test_an_empty_storage_identifier_does_not_matter(tmp_path):
    metadata = write_all(tmp_path / "bag", RECORDS[:2], "sqlite3") / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("storage_identifier: sqlite3", "storage_identifier: ''"))
    assert stamps(Bag(tmp_path / "bag")) == [1, 2]


def test_a_missing_or_empty_split_is_damage(tmp_path):
    folder = write_splits(tmp_path / "run", [[record] for record in RECORDS[:4]])
    (folder / "run_1.mcap").unlink()
    (folder / "run_2.mcap").write_bytes(b"")
    bag = Bag(folder)
    assert stamps(bag) == [1, 4]
    assert set(bag.damage) == {"split 1", "run_2.mcap"}


def test_messages_that_a_crash_left_in_sqlites_log_are_read(tmp_path):
    database = sqlite3.connect(next(write_all(tmp_path / "live", RECORDS[:1], "sqlite3").glob("*.db3")))
    database.execute("PRAGMA journal_mode = WAL")
    raw = bytes(TYPES.serialize_cdr(RECORDS[1][2], "sensor_msgs/msg/Image"))
    database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 2, ?)", (raw,))
    database.commit()
    crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    database.close()
    before = contents(crashed)
    assert stamps(Bag(crashed)) == [1, 2]
    assert contents(crashed) == before


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "is not a bag"),
        (["a.mcap", "b.mcap"], "holds several bags"),
        *(([f"junk.{s}"], "no readable message") for s in ("mcap", "db3", "bag", "db3.zstd")),
    ],
)
def test_what_is_no_bag_is_named(tmp_path, names, message):
    for name in names:
        (tmp_path / name).write_bytes(b"\xff not a bag" * 500)
    with pytest.raises(InputError, match=message):
        Bag(tmp_path)
