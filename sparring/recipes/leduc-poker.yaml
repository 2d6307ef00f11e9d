# Leduc poker by regularised self-play, in ten minutes; it suits other small games of hidden information
env: openspiel/leduc_poker
algorithm:
  name: mmd
  batch: 16384  # the noise of the cards is what limits it, so each update takes a whole round
  minibatch: 16384
  lr: [0.008, 0]
  lambda: 0.5
  entropy: [0.08, 0.02]
model: {hidden: [64, 64], activation: relu, precision: auto}
resources: {envs_per_runner: 4096}
stop: {seconds: 600}
