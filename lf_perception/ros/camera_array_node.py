"""camera_array_node: synchronized images in, metric depth and a dense light field out."""

import sys
from functools import partial

from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.inference.model_folder import CAMERA_ARRAY
from lf_perception.ros.managed import AUTOSTART
from lf_perception.ros.parameters import Spec
from lf_perception.ros.process import run_node
from lf_perception.ros.reconstruction import Reconstruction

PARAMETERS = (
    Spec("rig", "", "Path of the rig file. Required."),
    AUTOSTART,
    Spec("preset", "fast", "fast, quality, paper, epinet (arrays only), or the path of a model folder."),
    Spec("backend", "auto", "auto, cpu, cpu-fp32, cuda, cuda-fp32, tensorrt or tensorrt-fp32."),
    Spec("reference", "", "Where depth is seen from: a camera's name, or centre. Empty: the first camera."),
    Spec("width", 0, "Width of all outputs, set together with height. 0: the reference camera's.", (0, 4096)),
    Spec("height", 0, "Height of all outputs.", (0, 4096)),
    Spec(
        "sync_tolerance_ms",
        0.0,
        "How far apart a set's stamps may be. 0: 10 ms, or under half a period if that is less.",
        (0, 1000),
    ),
    Spec("image_transport", "raw", "raw, or compressed to subscribe to each topic's /compressed."),
    Spec(
        "input_bits",
        0,
        "How many bits the cameras use of a 16-bit encoding. 0: detected from the brightest pixel so far.",
        (0, 16),
    ),
    Spec("mask", "", "An image of the reference view, black over the robot's own body, where depth is then NaN."),
    Spec("rig_frame", "", "The TF frame of the rig file's positions. Empty: NAME_optical_frame, with the rig's name."),
    Spec("publish_tf", True, "Whether to publish the outputs' frames on /tf_static."),
    Spec("light_field.columns", 0, "Views across. 0: 7, or 1 if the cameras form a column.", (0, 33)),
    Spec("light_field.rows", 0, "Views down. 0: 7, or 1 if the cameras form a row.", (0, 33)),
    Spec(
        "monitor",
        True,
        "Watch for drifted calibration and swapped feeds, and withhold the depth that they spoil.",
        live=True,
    ),
    Spec("steady", True, "Average depth and the views' geometry over frames, where the picture is still."),
    Spec("min_confidence", MIN_CONFIDENCE, "Depth with less confidence is NaN.", (0, 1), live=True),
    Spec("points.stride", 4, "The cloud has one point for this many pixels across and down.", (1, 64), live=True),
    Spec("view.x", 0.0, "Metres from the reference to the virtual camera, to the right.", (-100, 100), live=True),
    Spec("view.y", 0.0, "Metres from the reference to the virtual camera, down.", (-100, 100), live=True),
    Spec("refocus.distance", 2.0, "Metres to the plane in focus.", (0.001, 10000), live=True),
    Spec(
        "refocus.aperture",
        0.0,
        "Diameter of the synthetic aperture in metres. 0: the whole array.",
        (0, 100),
        live=True,
    ),
)


def main() -> int:
    """Run the node."""
    return run_node("camera_array_node", PARAMETERS, partial(Reconstruction, CAMERA_ARRAY))


if __name__ == "__main__":
    sys.exit(main())
