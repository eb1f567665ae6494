import gc
import importlib.util
import shutil
import sys
import threading

import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.geometry.rectification import Warp
from lf_perception.inference import backends
from lf_perception.inference.engine_cache import Entry, cache_folder
from lf_perception.inference.model_folder import open_model, sha256
from lf_perception.pipeline import reconstructor, rig_pipeline
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.raw_views import RawView, RawViews
from lf_perception.pipeline.synthesizer import finished
from lf_perception.simulation.rig import SimulatedRig

from support.scenes import POSITIONS, RANGE, blurred, make_rig, photograph, poster, steps

pytest.importorskip("cuda.bindings.runtime")
from support.emulated_gpu import ACTIVATION_BYTES, EmulatedGpu

SIZE = (96, 64)
pytestmark = pytest.mark.usefixtures("private_engine_cache")


@pytest.fixture
def gpu(monkeypatch):
    gpu = EmulatedGpu(monkeypatch)
    real = reconstructor.open_backend
    monkeypatch.setattr(
        reconstructor,
        "open_backend",
        lambda name: real(name) if name == "cpu-fp32" else (gpu.backend(name != "tensorrt-fp32"), "test"),
    )
    return gpu


def depth_only(**changes):
    return lfp.ArrayReconstructor(**{"positions": POSITIONS[:2], "size": SIZE, "disparity_range": RANGE} | changes)


def assert_same_as_cpu(backend, positions, preset="fast"):
    job = {"positions": positions, "targets": [(0.05, 0.04), (0.12, 0)], "reference": (0.03, 0.03), "preset": preset}
    on_gpu, on_cpu = depth_only(backend=backend, **job), depth_only(backend="cpu-fp32", **job)
    views, _ = photograph(steps(), positions, SIZE, 110)
    for frame in (views, 255 - views):
        result, expected = on_gpu(frame), on_cpu(frame)
        assert np.mean(np.abs(result.disparity - expected.disparity) * 0.11 < 0.1) > 0.98
        assert np.mean(np.abs(result.confidence - expected.confidence) < 0.03) > 0.98
        assert np.mean(np.abs(result.views.astype(int) - expected.views) <= 2) > 0.98


@pytest.mark.parametrize(("backend", "cameras"), [("tensorrt", 3), ("tensorrt-fp32", 1)])
def test_the_execution_path_gives_the_cpus_results(gpu, backend, cameras):
    assert_same_as_cpu(backend, POSITIONS[:cameras])
    assert gpu.launches > 0
    assert ("depth.fp16.onnx" in gpu.built) == (backend == "tensorrt")


@pytest.mark.skipif(
    not (backends.gpu_present() and importlib.util.find_spec("tensorrt")), reason="needs an NVIDIA GPU and TensorRT"
)
@pytest.mark.parametrize("backend", ["tensorrt", "tensorrt-fp32"])
@pytest.mark.parametrize("preset", ["fast", "quality"])
def test_a_real_gpu_gives_the_cpus_results(backend, preset):
    assert_same_as_cpu(backend, POSITIONS, preset)


def test_an_engine_is_rebuilt_only_when_something_it_depends_on_changes(gpu):
    depth_only()
    depth_only()
    assert gpu.built == ["encode.fp16.onnx", "depth.fp16.onnx"]
    depth_only(size=(128, 64))
    depth_only(backend="tensorrt-fp32")
    gpu.trt.__version__ = "11.0.0"
    depth_only()
    gpu.name = b"Another"
    depth_only()
    assert len(gpu.built) == 5 * 2


def test_an_engine_cut_short_is_rebuilt(gpu):
    depth_only()
    engine, _ = cache_folder().glob("*.engine")
    whole = engine.read_bytes()
    engine.write_bytes(whole[:-3])
    depth_only()
    assert len(gpu.built) == 2 + 1
    assert engine.read_bytes() == whole


def test_an_unwritable_cache_is_refused_before_building(gpu, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LFP_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(lfp.BackendError, match="LFP_CACHE"):
        depth_only()
    assert not gpu.built


def test_a_second_builder_waits_and_finds_the_first_ones_engine():
    entry, found = Entry.of("key"), []

    def second():
        with entry.locked():
            found.append(entry.read())

    with entry.locked():
        thread = threading.Thread(target=second)
        thread.start()
        thread.join(0.1)
        entry.write(b"engine")
    thread.join()
    assert found == [b"engine"]


@pytest.mark.parametrize(
    ("output_name", "corrupt", "message"),
    [
        ("disparity", lambda values: values * np.nan, "NaN"),
        ("disparity", lambda values: values * 1.05, "off by more than"),
        ("confidence", lambda values: values * 0.8, "off by more than"),
        ("colours", lambda values: values // 65536 * 65536, "packed digit 0"),
        ("image", lambda values: values[..., ::-1], "off by more than"),
    ],
)
def test_a_wrong_engine_is_caught_and_not_cached(gpu, output_name, corrupt, message):
    gpu.corrupt = lambda name, values: corrupt(values) if name == output_name else values
    with pytest.raises(lfp.BackendError, match=f"disagrees with the CPU on '{output_name}'.*{message}.*tensorrt-fp32"):
        depth_only(targets=[(0.05, 0.04)])
    assert not list(cache_folder().glob("*.engine"))


def test_a_new_engine_is_validated_against_an_all_cpu_run_from_the_images(gpu):
    """The cached depth engine goes wrong, and the engine built after it is right for the inputs that it gets."""
    depth_only()
    gpu.corrupt = lambda name, values: values * 1.5 if name == "disparity" and len(values) == 1 else values
    with pytest.raises(lfp.BackendError, match=r"sources\.onnx disagrees with the CPU"):
        depth_only(targets=[(0.05, 0.04)])
    assert not list(cache_folder().glob("*.engine"))


def test_an_engine_that_is_right_only_outside_a_cuda_graph_is_caught(gpu):
    gpu.captures_engines = False
    with pytest.raises(lfp.BackendError, match="disagrees with the CPU"):
        depth_only()


def test_contexts_of_one_engine_share_their_activation_memory(gpu):
    reconstructor = depth_only(targets=[(0.02 * index, 0.04) for index in range(1, 6)])
    assert len(reconstructor.targets) > len(gpu.built)
    assert sum(len(block) == ACTIVATION_BYTES for block in gpu.memory.values()) == len(gpu.built)


def test_nan_at_run_time_is_an_error(gpu):
    reconstructor = depth_only()
    gpu.corrupt = lambda name, values: values * np.nan
    with pytest.raises(lfp.BackendError, match="NaN"):
        reconstructor(np.zeros((2, 64, 96), np.uint8))


def test_device_memory_is_freed(gpu):
    reconstructor = depth_only()
    assert gpu.memory
    del reconstructor
    gc.collect()
    assert not gpu.memory


def test_an_old_tensorrt_is_refused(gpu):
    gpu.trt.__version__ = "8.6.2"
    with pytest.raises(lfp.BackendError, match=r"8\.6\.2 is too old"):
        depth_only()


def test_auto_takes_the_cpu_only_aloud(monkeypatch, caplog):
    monkeypatch.setattr(backends, "gpu_present", lambda: False)
    assert backends.open_backend("auto")[1] == "no NVIDIA GPU found"
    monkeypatch.setattr(backends, "gpu_present", lambda: True)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    backend, reason = backends.open_backend("auto")
    assert backend.name == "cpu"
    assert "UNUSED" in reason
    assert "Install TensorRT" in caplog.text
    with pytest.raises(lfp.BackendError, match="Install TensorRT"):
        backends.open_backend("tensorrt")


def test_auto_takes_a_gpu_that_tensorrt_can_use(monkeypatch):
    gpu = EmulatedGpu(monkeypatch)
    gpu.trt.__spec__ = importlib.util.spec_from_loader("tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt", gpu.trt)
    monkeypatch.setattr(backends, "gpu_present", lambda: True)
    assert backends.open_backend("auto")[0].name == "tensorrt"


def test_losing_any_camera_or_moving_the_view_builds_no_engine(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(rig_pipeline, "open_backend", lambda name: (gpu.backend(), "test"))
    pipeline = open_pipeline(make_rig(tmp_path), rig_pipeline.Options(size=SIZE, grid=(1, 1)))
    built = list(gpu.built)
    for dead in range(3):
        views = {camera: np.zeros((64, 96, 3), np.uint8) for camera in range(3) if camera != dead}
        pipeline.load(views)
        pipeline.hold(views)
        assert np.isnan(pipeline.depth().depth_m).all()
        assert pipeline.colour().max() <= 1
        list(pipeline.view((0.01 * dead, 0.1))[1])
    assert gpu.built == built


def test_raw_images_are_rectified_on_the_gpu_alone_and_give_the_cpus_results(gpu, tmp_path, monkeypatch):
    rig, options = make_rig(tmp_path), rig_pipeline.Options(size=(200, 150), grid=(1, 1), backend="cpu-fp32")
    on_cpu, cameras = open_pipeline(rig, options), SimulatedRig(rig, steps())
    monkeypatch.setattr(rig_pipeline, "open_backend", lambda name: (gpu.backend(), "test"))
    on_gpu = open_pipeline(rig, options)
    built = list(gpu.built)

    def results(pipeline, images):
        views = RawViews({camera: RawView(pipeline.rectifier, camera, image) for camera, image in enumerate(images)})
        pipeline.load(views)
        pipeline.hold(views)
        return pipeline.depth().depth_m, finished(pipeline.view((0.05, 0.03))), finished(pipeline.view((0, 0)))

    for images in (cameras.capture(), cameras.capture(), [255 - image for image in cameras.capture()]):
        expected_m, *expected = results(on_cpu, images)
        with monkeypatch.context() as patch:
            patch.delattr(Warp, "remap")
            depth_m, *views = results(on_gpu, images)
        assert np.mean(np.abs(depth_m / expected_m - 1) < 0.02) > 0.95 * np.isfinite(expected_m).mean() > 0.5
        assert np.abs(np.subtract(views, expected, dtype=int)).mean() < 0.5
    assert gpu.built == built


def test_a_changed_model_under_the_same_name_is_rebuilt(gpu, tmp_path):
    folder = shutil.copytree(open_model("fast").path, tmp_path / "model")
    depth_only(preset=folder)
    graph, manifest = folder / "depth.fp16.onnx", (folder / "manifest.json").read_text()
    old = sha256(graph)
    shutil.copy(folder / "depth.onnx", graph)
    (folder / "manifest.json").write_text(manifest.replace(old, sha256(graph)))
    depth_only(preset=folder)
    assert len(gpu.built) == 2 + 1


def test_a_focal_stack_gives_the_cpus_results_frame_after_frame(gpu, monkeypatch):
    arguments = {"focus": [-1, 1], "size": SIZE, "disparity_range": (-2, 2), "targets": [(2, -1)]}
    on_cpu = lfp.FocalReconstructor(**arguments, backend="cpu-fp32")
    monkeypatch.setattr(reconstructor, "open_backend", lambda name: (gpu.backend(), "test"))
    on_gpu = lfp.FocalReconstructor(**arguments)
    for blurs_px, gains in (([3, 12], [1, 0.9]), ([10, 5], [0.8, 1])):
        planes = blurred(poster(SIZE), blurs_px, gains=gains)
        found, expected = on_gpu(planes), on_cpu(planes)
        assert np.median(np.abs(found.disparity - expected.disparity)) < 0.01
        assert np.abs(found.all_in_focus.astype(int) - expected.all_in_focus).mean() < 0.5
        assert np.abs(found.views.astype(int) - expected.views).mean() < 0.5


def test_lius_network_gives_the_cpus_results_frame_after_frame(gpu):
    arguments = POSITIONS[:3], SIZE, RANGE, [(0.02, 0.03), (0.05, 0.03)], None, "paper"
    on_cpu, on_gpu = (lfp.ArrayReconstructor(*arguments, backend) for backend in ("cpu-fp32", "tensorrt"))
    for positions in (POSITIONS[:3], POSITIONS[:3] + 0.2):
        views, _ = photograph(steps(), positions, SIZE)
        found, expected = on_gpu(views), on_cpu(views)
        assert np.median(np.abs(found.disparity - expected.disparity)) * 0.11 < 0.02
        assert np.abs(found.views.astype(int) - expected.views).mean() < 0.5
