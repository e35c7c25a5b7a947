# @package _global_
defaults:
  - override /task: double_pole
  - override /model: pole_elman

trainer:
  monitor: solved
  goal: 1
  population: 12
  validate_every: 1    # each generation's best goes on trial
  spread: 1.2
  steps: 125           # start again after 1,500 evaluations
  restarts: 30
  patience: null
