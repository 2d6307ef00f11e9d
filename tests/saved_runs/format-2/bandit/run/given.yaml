env: bandit
env_args: {}
wrappers: []
metrics: {}
teams: null
curriculum: []
algorithm: {name: thompson, gamma: 0.0, batch: auto, rule: thompson, epsilon: 0.0, confidence: 1.0, context: auto}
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
  given: [env, algorithm.name, model.hidden, resources.envs_per_runner, stop.steps, evaluation.episodes, tracking, output]
  chosen: {}
  asked: {}
  algorithm: thompson
  chosen_for: xf1b9f61d
