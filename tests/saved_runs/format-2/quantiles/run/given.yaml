env: gridworld
env_args: {size: 3}
wrappers: []
metrics: {}
teams: null
curriculum: []
algorithm:
  name: iqn
  gamma: 0.99
  batch: auto
  lr: auto
  momentum: 0.9
  minibatch: 8
  epochs: auto
  max_grad_norm: 10.0
  sequence: 32
  compile: auto
  head: implicit
  atoms: 4
  support: auto
  temperature: 0.0
  risk: 1.0
  epsilon:
  - [0.0, 1.0]
  - [0.15, 0.01]
  - [1.0, 0.0]
  lambda: null
  n_step: 1
  double: auto
  dueling: true
  mixer: none
  replay: 64
  prioritized: true
  steps_per_update: 4.0
  warmup: 32
  symmetries: true
  target_every: auto
model:
  hidden: [8]
  conv: auto
  activation: auto
  layer_norm: auto
  memory: none
  seat: true
  network: null
  scale_observations: auto
  precision: float32
  bins: auto
  bounds: auto
init: null
policies: shared
self_play: {opponents: latest, latest_share: 0.5, pool_size: 20, snapshot_every: auto, nash_games: 32, negamax: auto, openings: 0}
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
  given: [env, algorithm.name, algorithm.minibatch, algorithm.atoms, algorithm.replay, algorithm.prioritized, algorithm.steps_per_update, algorithm.warmup, model.hidden, resources.envs_per_runner, stop.steps, evaluation.episodes, tracking, output]
  chosen: {}
  asked: {}
  algorithm: iqn
  chosen_for: xd85dbdb1
