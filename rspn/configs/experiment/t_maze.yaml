# @package _global_
defaults:
  - override /task: t_maze
  - override /model: lstm_player

trainer:
  steps: 2000
  batch_size: 64      # episodes
  learning_rate: 0.01
  validate_every: 25
  patience: null
  monitor: accuracy
  goal: 1.0
