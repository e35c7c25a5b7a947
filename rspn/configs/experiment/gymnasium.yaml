# @package _global_
defaults:
  - override /task: gymnasium
  - override /model: elman

trainer:
  monitor: reward
  steps: 500
  validate_every: 5
