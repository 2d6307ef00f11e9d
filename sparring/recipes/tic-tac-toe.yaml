# Tic-tac-toe by self-play, until no line of play beats it
env: tic-tac-toe
algorithm:
  name: soft-q
  gamma: 1
  support: [-1, 1]
  temperature: 0.05
  epsilon: 0.2
  dueling: false
  lambda: 0.5
  batch: 4096
  minibatch: 512
  epochs: 1
  lr: [0.003, 0]
model: {hidden: [128, 128], layer_norm: true, seat: false}
self_play: {openings: 4}
resources: {envs_per_runner: 512}
stop: {seconds: 20}
evaluation: {against: [random, "mcts:1000"], greedy: true}
