# @package _global_
defaults:
  - override /task: language
  - override /model: call_stack
  - override /trainer: algorithm

task:
  name: solve_equation
  curriculum: [[0, 25], [3000, 25], [4000, 40]]

model:
  nodes:
    stack: {width: 2}

trainer:
  steps: 5000
  batch_size: 64
  learning_rate: 0.005
  final_rate: 0.05
  weight_decay: 0.05
  harden: [400, 1200]
  validate_every: 250
  goal: 0.02
  restarts: 0
