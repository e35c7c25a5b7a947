# @package _global_
defaults:
  - override /task: majority
  - override /model: sigmoid

trainer:
  steps: 1000
  learning_rate: 0.1
  goal: 0.0001
