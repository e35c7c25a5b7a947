# @package _global_
defaults:
  - override /task: language
  - override /model: second_order_rnn
  - override /trainer: algorithm

task:
  name: square_root
  curriculum: [[0, 15]]

trainer:
  restarts: 0
