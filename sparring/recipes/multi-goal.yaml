# Soft Q-learning with the Stein sampler: one policy that goes to all four goals
env: multi-goal
algorithm:
  name: soft-q
  temperature: 10
metrics: {reached: last, east: last, west: last, north: last, south: last}
stop: {steps: 30000}
