# @package _global_
defaults:
  - override /task: language
  - override /model: call_stack
  - override /trainer: algorithm

task:
  name: bracketed_arithmetic
  curriculum: [[0, 25], [3000, 25], [4000, 40]]

model:
  nodes:
    stack: {depth: 32}    # 500 symbols nest about 20 deep

trainer:
  steps: 14000
  batch_size: 64
  learning_rate: 0.005
  final_rate: 0.02
  weight_decay: 0.05
  harden: [400, 1200]
  validate_every: 250
  goal: 0.0005
  restarts: 1
