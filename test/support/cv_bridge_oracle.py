"""Runs under the system's Python, where the real cv_bridge is. JSON in, JSON out."""

import json
import sys

import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import Image

bridge, request, answers = CvBridge(), json.load(sys.stdin), []
for encoding, channels in request.get("write", {}).items():
    dtype = np.uint16 if encoding.endswith("16") else np.uint8
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (6, 8, channels), dtype).squeeze()
    message = bridge.cv2_to_imgmsg(pixels, encoding)
    fields = {name: getattr(message, name) for name in ("height", "width", "encoding", "step")}
    answers.append([fields | {"data": list(message.data)}, bridge.imgmsg_to_cv2(message, "rgb8").tolist()])
for fields in request.get("read", []):
    message = Image(**fields | {"data": bytes(fields["data"])})
    answers.append(bridge.imgmsg_to_cv2(message, "bgr8" if message.encoding == "rgb8" else "32FC1").tolist())
json.dump(answers, sys.stdout)
