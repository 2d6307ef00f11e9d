# Leduc poker by regularised self-play, in ten minutes; it suits other small games of hidden information
env: openspiel/leduc_poker
algorithm:
  name: mmd
  batch: 16384  # the noise of the cards is what limits it, so each update takes a whole round
  minibatch: 16000
  lr: [0.006, 0]
  lambda: 0.5
  magnet: [[0, 0.2], [0.9, 0.2], [1, 2]]  # ends on the reference, in which the noise has averaged out
model: {hidden: [64, 64], activation: relu, precision: auto}
resources: {envs_per_runner: 4096}
stop: {seconds: 600}
