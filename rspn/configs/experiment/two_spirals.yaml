# @package _global_
defaults:
  - override /task: two_spirals
  - override /model: linear
  - override /grow: cascade

grow:
  patience: 30    # accuracy rises by fits and starts

trainer:
  monitor: accuracy
  goal: 1.0
