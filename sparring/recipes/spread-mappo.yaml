# Three agents learn to cover three landmarks, with a central critic
env: spread
algorithm:
  name: mappo
  gamma: 0.9
  lambda: 0.8
  batch: 6400  # one whole episode of each copy
  minibatch: 1200
  epochs: 2
  lr: [0.002, 0]
model: {hidden: [128, 128], activation: relu, layer_norm: true, precision: auto}
resources: {envs_per_runner: 256}
stop: {seconds: 180}
