# How Huang et al. (2022) train EPINet on HCI: lfp train --recipe epinet --out DIR
preset: epinet
width: 70
unaided: true
optimizer: adam
learning_rate: 1.0e-4
batch: 4
patch: 125
depth_steps: 320000   # 80,000 epochs of 16 scenes.
