import shutil
from types import SimpleNamespace

from lf_perception.cli import doctor
from lf_perception.cli.dds_checks import get_profile_setting
from lf_perception.simulation.demo_scene import demo_scene
from lf_perception.simulation.rig import SimulatedRig

from support.bags import write_bag
from support.scenes import make_rig, six_cameras


def test_rig_check_says_what_is_wrong_with_each_camera_of_a_bag(lfp, tmp_path):
    images = SimulatedRig(make_rig(tmp_path, six_cameras()), demo_scene()).capture()
    sound = {f"/cam{index}/image_raw": image for index, image in enumerate(images)}
    figures = lfp("rig", "check", tmp_path / "rig.yaml", write_bag(tmp_path / "sound", [sound] * 3))
    assert {check["level"] for check in figures["checks"].values()} == {"OK"}

    faults = {
        "/cam0/image_raw": images[1],
        "/cam1/image_raw": images[0],
        "/cam2/image_raw": images[2] // 64,
        "/cam4/image_raw": images[4][::2, ::2],
    }
    faulty = {topic.replace("cam5", "other"): image for topic, image in (sound | faults).items()}
    figures = lfp("rig", "check", tmp_path / "rig.yaml", write_bag(tmp_path / "faulty", [faulty] * 12))
    expected = (
        "cam0 and cam1 are swapped",
        "cam0 and cam1 are swapped",
        "Uncover",
        "OK",
        "is 160x120, but cam4",
        "No images on /cam5/image_raw",
    )
    assert [
        words
        for words, check in zip(expected, figures["checks"].values(), strict=True)
        if words not in check["message"]
    ] == []
    assert not figures["ok"]
    assert "/other/image_raw" in figures["image_topics_in_bag"]
    assert "is not a bag" in lfp("rig", "check", tmp_path / "rig.yaml", tmp_path)


def test_doctor_gives_a_remedy_for_each_fault(lfp, tmp_path, monkeypatch):
    checks = lfp("doctor")["checks"]
    assert (checks["dds"]["level"], checks["models"]["presets"]) == (
        "OK",
        ["epinet", "fast", "fast_multiview", "paper", "quality", "quality_multiview"],
    )

    (tmp_path / "file").touch()
    monkeypatch.setenv("LFP_CACHE", str(tmp_path / "file/cache"))
    monkeypatch.setenv(get_profile_setting()[0], "absent.xml")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=64 * 2**20))
    monkeypatch.setattr(doctor, "gpu_present", lambda: True)
    monkeypatch.setitem(doctor.sys.modules, "tensorrt", None)
    figures = lfp("doctor")
    remedies = {
        "dds": "export FAST",
        "shared_memory": "--shm-size",
        "engine_cache": "Set LFP_CACHE",
        "tensorrt": "Install TensorRT",
    }
    assert all(words in figures["checks"][name]["message"] for name, words in remedies.items())
    assert not figures["ok"]
