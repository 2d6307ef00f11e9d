# Soft Q-learning with the Stein sampler: one policy that goes to all four goals
env: multi-goal
algorithm:
  name: soft-q
  temperature: 10
model: {hidden: [64, 64]}
metrics: {reached: last, east: last, west: last, north: last, south: last}
stop: {steps: 40000}
