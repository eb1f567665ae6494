# A transparent-sensor camera with two planes. Copy this file to describe your own; docs/rigs.md has the format.
version: 1
name: demo
depth_range: [0.8, 6.0]
size: [640, 480]
lens: {focal_length: 0.05, f_number: 1.0, pixel_pitch: 5.6e-5}   # Metres. A 36 mm sensor, binned to VGA.
planes:
  - {topic: /plane0/image_raw, focus_distance: 3.6, transmission: 0.92}   # The front sensor has the farthest focus.
  - {topic: /plane1/image_raw, focus_distance: 1.6}
