# @package _global_
defaults:
  - override /task: language
  - override /model: six_stacks
  - override /trainer: algorithm

task:
  name: bucket_sort
  curriculum: [[0, 16]]

trainer:
  steps: 1500
  learning_rate: 0.03
  harden: [500, 1000]
  restarts: 4
