env: spread
env_args:
  "N": 2
wrappers: []
metrics: {}
teams: null
curriculum: []
algorithm: {name: mappo, gamma: 0.92, batch: 64, lr: 0.02, momentum: 0.9, minibatch: 32, epochs: 4, max_grad_norm: 10.0, sequence: 32, compile: true, lambda: 0.8, clip: 0.2, entropy: 0.0, barrier: 0.0, magnet: 0.0, magnet_lag: 0.15, baseline: true, central: true}
model:
  hidden: [8]
  conv: []
  activation: tanh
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
output: null

# Which values above Sparring chose. It chooses again, but for those that you edit, when you train
# from this file with other settings. Delete this block to keep every value as it stands.
provenance:
  given: [env, algorithm.name, algorithm.batch, algorithm.lr, algorithm.minibatch, model.hidden, resources.envs_per_runner, stop.steps, evaluation.episodes, tracking, output]
  chosen: {algorithm.gamma: x0f06ac7d, algorithm.epochs: x4b227777, algorithm.compile: xb5bea41b, algorithm.barrier: x5feceb66, model.conv: x4f53cda1, model.activation: xcf7ff28a, model.layer_norm: xfcbcf165, model.scale_observations: xb5bea41b, self_play.negamax: xfcbcf165}
  asked: {}
  algorithm: mappo
  chosen_for: x11153d33
