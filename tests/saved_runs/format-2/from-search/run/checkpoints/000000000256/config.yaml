env: tic-tac-toe
env_args: {}
wrappers: []
metrics: {}
teams: null
curriculum: []
algorithm: {name: alphazero, gamma: 0.99, batch: 64, lr: 0.02, momentum: 0.9, minibatch: 32, epochs: 1, max_grad_norm: 10.0, sequence: 32, compile: true, simulations: 8, considered: 4, value_scale: 0.5, lambda: 0.8, epsilon: 0.05, window: 3, symmetries: true}
model:
  hidden: [8]
  conv: []
  board: null
  activation: relu
  layer_norm: false
  memory: none
  seat: true
  network: null
  critic_network: null
  module: null
  network_args: {}
  scale_observations: false
  precision: float32
  bins: auto
  bounds: auto
init: null
policies: shared
self_play: {opponents: latest, latest_share: 0.5, pool_size: 20, snapshot_every: auto, nash_games: 32, negamax: true, openings: 3}
curiosity: 0.0
hindsight: false
shaping: null
demonstrations: null
resources: {runners: 0, envs_per_runner: 4, cpus_per_runner: 1, gpus_per_runner: 0, learners: 0, gpus_per_learner: auto, synchronous: auto, max_staleness: 2, env_timeout: 60, address: null}
stop: {steps: 256}
evaluation:
  every_seconds: auto
  episodes: 0
  against: []
  greedy: false
  env_args: {}
  max_steps: auto
  openings: 0
checkpoint: {every_seconds: 60, keep: 3, replay: true}
tracking: false
seed: 0
output: run

# Which values above Sparring chose. It chooses again, but for those that you edit, when you train
# from this file with other settings. Delete this block to keep every value as it stands.
provenance:
  given: [env, algorithm.name, algorithm.batch, algorithm.lr, algorithm.minibatch, model.hidden, resources.envs_per_runner, stop.steps, evaluation.episodes, tracking, output]
  chosen: {algorithm.gamma: xb45898ec, algorithm.epochs: x6b86b273, algorithm.compile: xb5bea41b, model.conv: x4f53cda1, model.board: x74234e98, model.activation: x6011108d, model.layer_norm: xfcbcf165, model.scale_observations: xfcbcf165, self_play.negamax: xb5bea41b, self_play.openings: x4e074085}
  asked: {}
  algorithm: alphazero
  chosen_for: xb6802dd9
