# @package _global_
defaults:
  - override /task: tidy_text
  - override /model: text_tools

trainer:
  steps: 300
  batch_size: 64
  learning_rate: 0.02
  validate_every: 100
