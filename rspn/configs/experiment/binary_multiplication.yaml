# @package _global_
defaults:
  - override /task: language
  - override /model: three_queues
  - override /trainer: algorithm

task:
  name: binary_multiplication
  curriculum: [[0, 15]]

trainer:
  restarts: 0
