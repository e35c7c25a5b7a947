# @package _global_
defaults:
  - override /task: language
  - override /model: second_order_rnn
  - override /trainer: algorithm

task:
  name: cycle_navigation
  curriculum: [[0, 20], [300, 20], [600, 40]]

trainer:
  goal: 0.0005
