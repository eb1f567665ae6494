# Parameters of capture_node, at their defaults. The launch file sets rig.
# No launch file reads this template: copy what you change, and give the copy as capture_params:=FILE.
/**/capture_node:
  ros__parameters:
    # Configure and activate at start-up. If false, wait for a lifecycle manager.
    autostart: true
    # Frames per second to ask of V4L2 cameras.
    fps: 30.0
    # Their format. MJPG lets several share one USB bus; YUYV is lossless.
    fourcc: MJPG
    # Fix their exposure and white balance after the first 30 frames.
    lock: true
    # The exposure to fix, in units of 100 microseconds. 0: what each camera reports by then.
    exposure: 0.0
    # The white balance to fix, in kelvin. 0: what each camera reports by then.
    white_balance_k: 0.0
