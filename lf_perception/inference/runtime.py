"""OpenVINO, imported so that it tells no one."""

import sys

# Importing OpenVINO sends a usage event over the network unless this module is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402
import openvino.opset13  # noqa: E402

__all__ = ["openvino"]
