# Leduc poker by regularised self-play, in ten minutes; it suits other small games of hidden information
env: openspiel/leduc_poker
algorithm:
  name: mmd
  batch: 16384
  minibatch: 8000
  lr: [0.012, 0]
  lambda: 1  # a critic is too rough in rare situations to stand in for the outcome
  barrier: [0.02, 0.01]  # rare situations must come up often enough to stay learned
model: {hidden: [64, 64], activation: relu, precision: auto}
resources: {envs_per_runner: 512}
stop: {seconds: 600}
