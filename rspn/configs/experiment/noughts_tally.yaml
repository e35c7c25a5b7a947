# @package _global_
defaults:
  - override /task: noughts_tally
  - override /model: move_table

trainer:
  steps: 100
  batch_size: 500     # games
  optimiser: sgd
  learning_rate: 1.0
  clip: null
  validate_every: 100
