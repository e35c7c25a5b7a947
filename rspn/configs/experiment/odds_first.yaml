# @package _global_
defaults:
  - override /task: language
  - override /model: two_queues
  - override /trainer: algorithm

task:
  name: odds_first
  curriculum: [[0, 16]]

trainer:
  steps: 1200
  harden: [400, 800]
