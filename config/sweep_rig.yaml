# A camera that sweeps its focus. The frames of a sweep share one stamp, and each one's frame_id ends with its
# plane's number in this list, from 0. docs/rigs.md has the format.
version: 1
name: sweep
depth_range: [0.8, 6.0]
size: [640, 480]
lens: {focal_length: 0.05, f_number: 1.4, pixel_pitch: 5.6e-5}
topic: /sweep/image_raw
planes:
  - focus_distance: 1.0
  - focus_distance: 1.3
  - focus_distance: 1.8
  - focus_distance: 2.6
  - focus_distance: 5.0
