# @package _global_
defaults:
  - override /task: language
  - override /model: queue_rnn
  - override /trainer: algorithm

task:
  name: duplicate
  curriculum: [[0, 10]]

trainer:
  harden: [500, 900]
