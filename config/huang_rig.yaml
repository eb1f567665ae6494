# A camera that Huang's network (preset paper) can read: a square aperture, and seven planes 9 px of blur apart.
version: 1
name: huang
depth_range: [0.75, 5.0]
size: [640, 480]
lens: {focal_length: 0.05, f_number: 2.0, pixel_pitch: 2.5e-5, aperture_shape: square}
planes:
  - {topic: /plane0/image_raw, focus_distance: 4.211}
  - {topic: /plane1/image_raw, focus_distance: 2.462}
  - {topic: /plane2/image_raw, focus_distance: 1.739}
  - {topic: /plane3/image_raw, focus_distance: 1.345}
  - {topic: /plane4/image_raw, focus_distance: 1.096}
  - {topic: /plane5/image_raw, focus_distance: 0.925}
  - {topic: /plane6/image_raw, focus_distance: 0.800}
