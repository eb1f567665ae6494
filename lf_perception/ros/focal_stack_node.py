"""focal_stack_node: the planes of a focal camera in, metric depth, a sharp image and a dense light field out."""

import sys
from dataclasses import replace
from functools import partial

from lf_perception.inference.model_folder import FOCAL_STACK
from lf_perception.ros import camera_array_node
from lf_perception.ros.parameters import Spec
from lf_perception.ros.process import run_node
from lf_perception.ros.reconstruction import Reconstruction

_REWORDED = {
    "width": "Width of all outputs, set together with height. 0: the planes'.",
    "light_field.columns": "Views across the aperture. 0: 7.",
    "light_field.rows": "Views down the aperture. 0: 7.",
    "refocus.aperture": "Diameter of the synthetic aperture in metres. 0: all views.",
}
PARAMETERS = (
    *(
        replace(spec, description=_REWORDED.get(spec.name, spec.description))
        for spec in camera_array_node.PARAMETERS
        if spec.name not in ("reference", "monitor", "steady")
    ),
    Spec("register", True, "Find and undo camera shake, and breathing beyond what the rig file gives."),
)


def main() -> int:
    """Run the node."""
    return run_node("focal_stack_node", PARAMETERS, partial(Reconstruction, FOCAL_STACK))


if __name__ == "__main__":
    sys.exit(main())
