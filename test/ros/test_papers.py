import numpy as np
import pytest
import yaml

from lf_perception.geometry.grids import STAR
from lf_perception.geometry.rig_file import load_rig
from lf_perception.resources import shipped
from lf_perception.simulation.rig import SimulatedRig

from support.ros import Probe, fresh_namespace, node_command, pixels, running
from support.scenes import photograph, star_document, wall, write_rig


def published(executable, namespace, images, *topics, **parameters):
    with running(node_command(executable, namespace, **parameters)), Probe(namespace, executable) as probe:
        probe.add_cameras(*[5] * len(images))
        for topic in topics:
            probe.listen(topic)
        return map(pixels, probe.until(lambda: probe.together(*topics), lambda: probe.send(images), period_s=1))


@pytest.mark.parametrize(("preset", "cameras"), [("paper", [0, 8, 16]), ("epinet", list(range(33)))])
def test_the_array_node_runs_the_papers_networks(tmp_path, preset, cameras):
    namespace = fresh_namespace()
    document = star_document(0.012, (120, 90), namespace)
    places = (STAR[cameras] * 0.012).tolist()
    document["cameras"] = [own | {"position": [*at, 0.0]} for own, at in zip(document["cameras"], places, strict=False)]
    views, _ = photograph(wall(1.3), places, (120, 90))
    parameters = {
        "rig": write_rig(tmp_path, document),
        "preset": preset,
        "light_field.columns": 2,
        "light_field.rows": 2,
    }
    depth_m, mosaic = published(
        "camera_array_node", namespace, views, "depth/image_rect", "light_field/mosaic", **parameters
    )
    assert np.nanmedian(depth_m) == pytest.approx(1.3, rel=0.05)
    assert np.isfinite(depth_m).mean() > 0.5
    assert mosaic.shape == (180, 240, 3)


def test_the_focal_node_runs_huangs_network_on_the_shipped_rig(tmp_path):
    namespace, document = fresh_namespace(), yaml.safe_load((shipped("config") / "huang_rig.yaml").read_text())
    for index, plane in enumerate(document["planes"]):
        plane["topic"] = f"{namespace}/cam{index}/image_raw"
    path = write_rig(tmp_path, document | {"size": [160, 120]})
    planes = SimulatedRig(load_rig(path), wall(1.2)).capture()
    [depth_m] = published("focal_stack_node", namespace, planes, "depth/image_rect", rig=path, preset="paper")
    assert np.nanmedian(depth_m) == pytest.approx(1.2, rel=0.05)
    assert np.isfinite(depth_m).mean() > 0.3
