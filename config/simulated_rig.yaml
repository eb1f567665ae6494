# Parameters of simulated_rig_node, at their defaults. The launch file sets rig.
# No launch file reads this template: copy what you change, and give the copy as simulator_params:=FILE.
/**/simulated_rig_node:
  ros__parameters:
    # Configure and activate at start-up. If false, wait for a lifecycle manager.
    autostart: true
    # Sets per second. May change while running.
    rate_hz: 10.0
    # Length of the loop. Each frame is traced once and kept, so the first round is slower.
    frames: 40
    # The name of a camera that publishes nothing, to try out a failure. May change while running.
    silent: ""
    # How much the cameras differ: 0 is a perfect set and 1 a cheap one.
    mismatch: 0.1
    # Standard deviation at mid-grey, as a share of full scale.
    noise: 0.004
