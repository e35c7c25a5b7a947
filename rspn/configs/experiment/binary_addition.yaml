# @package _global_
defaults:
  - override /task: language
  - override /model: three_queues
  - override /trainer: algorithm

task:
  name: binary_addition
  curriculum: [[1300, 15], [1800, 31]]

trainer:
  steps: 3000
  learning_rate: 0.02
  final_rate: 0.1
  harden: [2000, 2200]
  settle: [seen, queue0, queue1, queue2]
  validate_every: 250
  restarts: 14
  goal: 0.1    # an operand's high zeros hide where the sum ends
