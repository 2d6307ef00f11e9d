env: gridworld
env_args: {size: 3}
wrappers: []
metrics: {}
teams: null
curriculum: []
algorithm:
  name: bc
  gamma: 0.99
  batch: 4
  lr: [0.003, 0.0]
  momentum: 0.9
  minibatch: 8
  epochs: 1
  max_grad_norm: 10.0
  sequence: 32
  compile: false
  updates: 20
model:
  hidden: [8]
  conv: []
  activation: relu
  layer_norm: false
  memory: none
  seat: true
  network: null
  scale_observations: true
  precision: float32
  bins: auto
  bounds: auto
init: null
policies: shared
self_play: {opponents: latest, latest_share: 0.5, pool_size: 20, snapshot_every: auto, nash_games: 32, negamax: false, openings: 0}
curiosity: 0.0
hindsight: false
shaping: null
demonstrations: shown.npz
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
output: null

# Which values above Sparring chose. It chooses again, but for those that you edit, when you train
# from this file with other settings. Delete this block to keep every value as it stands.
provenance:
  given: [env, algorithm.name, algorithm.minibatch, algorithm.updates, model.hidden, demonstrations, resources.envs_per_runner, stop.steps, evaluation.episodes, tracking, output]
  chosen: {algorithm.batch: x4b227777, algorithm.lr: x8c6ed03a, algorithm.epochs: x6b86b273, algorithm.compile: xfcbcf165, model.conv: x4f53cda1, model.activation: x6011108d, model.layer_norm: xfcbcf165, model.scale_observations: xb5bea41b, self_play.negamax: xfcbcf165}
  asked: {}
  algorithm: bc
  chosen_for: xbaded21f
