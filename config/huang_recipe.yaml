# How Huang et al. (2022) train their focal-stack network on HCI: lfp train --recipe huang --out DIR
preset: paper
focal: true
planes: [7]
width: 128
unaided: true
optimizer: adam
learning_rate: 1.0e-4
batch: 4
patch: 125
depth_steps: 320000   # 80,000 epochs of 16 scenes.
