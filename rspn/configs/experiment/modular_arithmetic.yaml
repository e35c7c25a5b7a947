# @package _global_
defaults:
  - override /task: language
  - override /model: second_order_rnn
  - override /trainer: algorithm

task:
  name: modular_arithmetic
  curriculum: [[0, 5], [1000, 21], [2500, 40]]

trainer:
  steps: 4000
  batch_size: 64
  final_rate: 0.05
  weight_decay: 0.03
  goal: 0.0005
  restarts: 4
