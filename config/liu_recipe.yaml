# How Liu et al. (2026) train their network: lfp train --recipe liu --out DIR
preset: paper
width: 64
unaided: true
optimizer: adam
learning_rate: 1.0e-4
halve_every: 60000    # 500 epochs of 120 scenes.
batch: 1
patch: 64
depth_steps: 0        # All weights learn together, in the second stage.
view_steps: 240000    # Our choice: the paper gives no length.
