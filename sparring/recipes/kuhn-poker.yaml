# Kuhn poker by regularised self-play, in a minute
env: openspiel/kuhn_poker
algorithm:
  name: mmd
  batch: 4096
  minibatch: 4000
  lr: [0.005, 0]
  lambda: 1  # a critic is too rough in rare situations to stand in for the outcome
  magnet: [[0, 0.3], [0.9, 0.3], [1, 2]]  # ends on the reference, in which the noise has averaged out
  entropy: [0.02, 0.002]
  barrier: [0.003, 0.0005]
  magnet_lag: 0.1
model: {hidden: [32, 32], activation: relu}
resources: {envs_per_runner: 512}
stop: {seconds: 60}
