# Connect four by self-play: soft Q(lambda) with a categorical head, in a minute
env: connect-four
algorithm:
  name: soft-q
  head: categorical
  atoms: 11
  support: [-1, 1]
  gamma: 1
  temperature: 0.05
  epsilon: 0
  dueling: false
  lambda: 0.65
  batch: 8192
  minibatch: 512
  epochs: 1
  lr: [[0, 0.001], [0.01, 0.004], [1, 0]]
model: {layer_norm: true, seat: false, precision: auto}  # its layers grow with the run
self_play: {openings: 14}
resources: {envs_per_runner: 1024}
stop: {seconds: 60}
evaluation: {against: [random, "mcts:100"], greedy: true, openings: 2, episodes: 200}
