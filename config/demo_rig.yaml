# Four VGA cameras in a 10 cm square. Copy this file to describe your own rig; docs/rigs.md has the format.
# Metres, in the rig's optical frame: x right, y down, z forward.
version: 1
name: demo                   # The rig's TF frame is demo_optical_frame.
depth_range: [0.7, 10.0]     # A nearer start means a wider search, which takes longer.
cameras:
  - name: cam0               # Depth is seen from the first camera.
    topic: /cam0/image_raw
    size: [640, 480]
    intrinsics: [500.0, 500.0, 319.5, 239.5]   # fx, fy, cx, cy. Leave out to take them from camera_info.
    position: [-0.05, -0.05, 0.0]
  - name: cam1
    topic: /cam1/image_raw
    size: [640, 480]
    intrinsics: [504.0, 503.0, 322.0, 237.0]
    distortion: {model: plumb_bob, coefficients: [-0.08, 0.02, 0.0, 0.0, 0.0]}
    position: [0.05, -0.05, 0.0]
    orientation: [0.0, -0.0087, 0.0, 1.0]      # x, y, z, w: rig from camera. This one turns inwards by a degree.
  - name: cam2
    topic: /cam2/image_raw
    size: [640, 480]
    intrinsics: [497.0, 497.0, 317.0, 241.0]
    distortion: {model: plumb_bob, coefficients: [-0.06, 0.01, 0.0, 0.0, 0.0]}
    position: [-0.05, 0.05, 0.0]
    orientation: [0.0044, 0.0, 0.0044, 1.0]
  - name: cam3
    topic: /cam3/image_raw
    size: [640, 480]
    intrinsics: [500.0, 500.0, 319.5, 239.5]
    position: [0.05, 0.05, 0.0]
