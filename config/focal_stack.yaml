# Parameters of focal_stack_node, at their defaults. The launch file sets rig.
# No launch file reads this template: copy what you change, and give the copy as params:=FILE.
/**/focal_stack_node:
  ros__parameters:
    # Configure and activate at start-up. If false, wait for a lifecycle manager.
    autostart: true
    # fast, quality, paper, epinet (arrays only), or the path of a model folder.
    preset: fast
    # auto, cpu, cpu-fp32, cuda, cuda-fp32, tensorrt or tensorrt-fp32.
    backend: auto
    # Width of all outputs, set together with height. 0: the planes'.
    width: 0
    # Height of all outputs.
    height: 0
    # How far apart a set's stamps may be. 0: 10 ms, or under half a period if that is less.
    sync_tolerance_ms: 0.0
    # raw, or compressed to subscribe to each topic's /compressed.
    image_transport: raw
    # How many bits the cameras use of a 16-bit encoding. 0: detected from the brightest pixel so far.
    input_bits: 0
    # An image of the reference view, black over the robot's own body, where depth is then NaN.
    mask: ""
    # The TF frame of the rig file's positions. Empty: NAME_optical_frame, with the rig's name.
    rig_frame: ""
    # Whether to publish the outputs' frames on /tf_static.
    publish_tf: true
    # Views across the aperture. 0: 7.
    light_field.columns: 0
    # Views down the aperture. 0: 7.
    light_field.rows: 0
    # Depth with less confidence is NaN. May change while running.
    min_confidence: 0.75
    # The cloud has one point for this many pixels across and down. May change while running.
    points.stride: 4
    # Metres from the reference to the virtual camera, to the right. May change while running.
    view.x: 0.0
    # Metres from the reference to the virtual camera, down. May change while running.
    view.y: 0.0
    # Metres to the plane in focus. May change while running.
    refocus.distance: 2.0
    # Diameter of the synthetic aperture in metres. 0: all views. May change while running.
    refocus.aperture: 0.0
    # Find and undo camera shake, and breathing beyond what the rig file gives.
    register: true
