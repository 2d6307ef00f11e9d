# Kuhn poker by regularised self-play, in a minute
env: openspiel/kuhn_poker
algorithm:
  name: mmd
  batch: 4096
  minibatch: 4000
  lr: [0.005, 0]
  lambda: 0.5
  magnet: [[0, 0.2], [0.9, 0.2], [1, 2]]  # ends on the reference, in which the noise has averaged out
  entropy: [0.02, 0.002]
  barrier: 0.001
model: {hidden: [32, 32], activation: relu}
resources: {envs_per_runner: 2048}
stop: {seconds: 60}
