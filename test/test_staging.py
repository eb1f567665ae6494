import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from lf_perception.bags.reader import Bag
from lf_perception.bags.writer import new_bag
from lf_perception.cli import outputs
from lf_perception.errors import InputError, OutputError
from lf_perception.geometry.camera import Pinhole
from lf_perception.staging import STAGING_PREFIX, stage_outputs, write_text_files

from support.scenes import write_rig


@contextmanager
def limit_file_size(byte_count):
    """Make longer writes fail, as on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def read_tree(directory):
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def make_reconstruction(view_count):
    views = np.random.default_rng(view_count).integers(0, 255, (view_count, 24, 32, 3), np.uint8)
    ones, positions = np.ones((24, 32), np.float32), np.arange(view_count)[:, None] * np.array([1.0, 0])
    pinhole = Pinhole((32, 24), 30, 30, 16, 12)
    return outputs.Reconstruction(views[0], ones, ones, ones, True, pinhole, views, positions, view_count)


def test_a_failed_write_names_the_file_keeps_the_results_and_allows_a_retry(tmp_path):
    outputs.write_results(make_reconstruction(3), tmp_path)
    earlier_files = read_tree(tmp_path)
    with pytest.raises(OutputError, match=f"{tmp_path}/points.ply cannot be written"), limit_file_size(1000):
        outputs.write_results(make_reconstruction(2), tmp_path)
    assert read_tree(tmp_path) == earlier_files

    (tmp_path / f"{STAGING_PREFIX}of_a_killed_process").mkdir()
    (tmp_path / f"{STAGING_PREFIX}of_a_killed_process/depth.png").touch()
    outputs.check_folder(tmp_path, replace=True)
    outputs.write_results(make_reconstruction(2), tmp_path)
    assert sorted(path.name for path in (tmp_path / "views").iterdir()) == ["view_00_00.png", "view_00_01.png"]


def test_the_demo_replaces_only_a_demo_without_force(lfp, tmp_path):
    outputs.write_results(make_reconstruction(1), tmp_path)
    assert "add --force" in lfp("demo", "--out", tmp_path)
    outputs.write_results(make_reconstruction(1), tmp_path, "demo")
    outputs.check_folder(tmp_path, False, replaceable_command="demo")
    with pytest.raises(InputError, match="add --force"):
        outputs.check_folder(tmp_path, False)


def test_an_interruption_during_the_renames_is_rolled_back(tmp_path, monkeypatch):
    write_text_files(tmp_path, {"b": "old", "c": "old", "obsolete": "old"})
    earlier_files, replace_path = read_tree(tmp_path), Path.replace

    def replace_until_interrupted(path, target):
        if path.name == "c" and path.read_text() == "new":
            raise KeyboardInterrupt
        return replace_path(path, target)

    monkeypatch.setattr(Path, "replace", replace_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_text_files(tmp_path, dict.fromkeys("abc", "new"), [tmp_path / "obsolete"])
    assert read_tree(tmp_path) == earlier_files


def test_a_replaced_file_keeps_its_mode_and_a_failure_leaves_no_new_directory(tmp_path):
    (tmp_path / "rig.yaml").touch(0o600)
    write_text_files(tmp_path, {"rig.yaml": "new"})
    assert (tmp_path / "rig.yaml").stat().st_mode & 0o777 == 0o600
    with pytest.raises(KeyboardInterrupt), stage_outputs(tmp_path / "new") as staging:
        staging.write_file("a", Path.touch)
        raise KeyboardInterrupt
    assert read_tree(tmp_path) == {"rig.yaml": b"new"}


def test_a_bag_is_replaced_only_by_a_complete_one(tmp_path):
    def write_bag(size):
        with new_bag(tmp_path / "bag") as bag:
            bag.image("/image", 1, "camera", np.zeros((size, size, 3), np.uint8))

    write_bag(4)
    with pytest.raises(OutputError, match="bag cannot be written"), limit_file_size(10_000):
        write_bag(200)
    assert Bag(tmp_path / "bag").first("/image").width == 4
    write_bag(8)
    assert Bag(tmp_path / "bag").first("/image").width == 8


def test_a_failed_export_writes_no_camera(lfp, tmp_path):
    path = write_rig(tmp_path)
    with limit_file_size(100):
        message = lfp("rig", "export", path, "--out", tmp_path / "out")
    assert f"{tmp_path}/out/cam0.yaml cannot be written" in message
    assert not (tmp_path / "out").exists()
