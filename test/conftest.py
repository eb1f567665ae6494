import json
import os

import pytest
from hypothesis import settings

from lf_perception.cli.dds_checks import get_profile_setting
from lf_perception.cli.main import main
from lf_perception.evaluation.quality import data_folder
from lf_perception.inference.cpu import CpuBackend

from support.scenes import write_rig

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
DDS_VARIABLE, DDS_PROFILE = get_profile_setting()
os.environ[DDS_VARIABLE] = str(DDS_PROFILE)
os.environ.pop("ROS_STATIC_PEERS", None)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not data_folder().is_dir():
        pytest.skip(f"no public data in {data_folder()}; set LFP_DATA")
    return data_folder().resolve()


@pytest.fixture
def lfp(capsys):
    """Runs a command. Gives its figures, or its error if it has none."""

    def run(*words):
        status, printed = main([*map(str, words), "--json"]), capsys.readouterr()
        figures = json.loads(printed.out or "{}")
        assert status == (not figures or figures.get("ok") is False)
        return figures or printed.err

    return run


@pytest.fixture(autouse=True, scope="session")
def compile_each_network_once(tmp_path_factory):
    """Compiling takes a second, and most tests use the same few shapes. The processes that they start share a cache."""
    compiled, compile_network = {}, CpuBackend.network

    def network(backend, call):
        key = backend.key(call)
        compiled[key] = compiled.pop(key, None) or compile_network(backend, call)
        if len(compiled) > 40:
            del compiled[next(iter(compiled))]
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuBackend, "network", network)
        patch.setenv("LFP_CACHE", os.environ.get("LFP_TEST_CACHE") or str(tmp_path_factory.mktemp("cache")))
        yield compile_network


@pytest.fixture
def private_engine_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LFP_CACHE", str(tmp_path / "engines"))


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """A simulated bag of four frames, two a second."""
    folder = tmp_path_factory.mktemp("recording")
    assert (
        main(
            ["simulate", "--rig", str(write_rig(folder)), "--out", str(folder / "run"), "--frames", "4", "--rate", "2"]
        )
        == 0
    )
    return folder / "run"
