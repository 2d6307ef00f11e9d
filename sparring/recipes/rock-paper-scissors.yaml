# Rock-paper-scissors, or any env_args.payoff, by regularised self-play, in seconds
env: rock-paper-scissors
algorithm:
  name: mmd
  batch: 1024
  minibatch: 2048
  lr: [0.005, 0]
  entropy: [0.02, 0]
  barrier: [0.003, 0.001]
  magnet_lag: 0.08
model: {hidden: [16]}
resources: {envs_per_runner: 1024}
stop: {steps: 1e6}
