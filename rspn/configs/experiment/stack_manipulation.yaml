# @package _global_
defaults:
  - override /task: language
  - override /model: second_order_stack
  - override /trainer: algorithm

task:
  name: stack_manipulation
  curriculum: [[0, 15]]

trainer:
  learning_rate: 0.02
  harden: [400, 800]
