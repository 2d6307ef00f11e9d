# Rock-paper-scissors, or any env_args.payoff, by regularised self-play, in seconds
env: rock-paper-scissors
algorithm:
  name: mmd
  batch: 1024
  minibatch: 2048
  lr: [0.005, 0]
model: {hidden: [16]}
resources: {envs_per_runner: 1024}
stop: {steps: 1e6}
