# @package _global_
defaults:
  - override /task: noughts_and_crosses
  - override /model: board_player

trainer:
  steps: 1000
  batch_size: 256     # games
  learning_rate: 0.01
  final_rate: 0.1
  validate_every: 100
  patience: null
  monitor: unbeaten   # by a random player; a tie goes to the one that wins more
