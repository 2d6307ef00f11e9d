# Three agents learn to cover three landmarks, with QMIX on lambda returns
env: spread
algorithm:
  name: qmix
  gamma: 0.9
  lambda: 0.5
  epsilon: [[0, 1], [0.1, 0.1], [1, 0]]
  batch: 6400  # one whole episode of each copy
  minibatch: 1200
  epochs: 2
  lr: [0.002, 0]
model: {hidden: [128, 128], precision: auto}
resources: {envs_per_runner: 256}
stop: {seconds: 180}
