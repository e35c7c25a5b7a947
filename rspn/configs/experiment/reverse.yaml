# @package _global_
defaults:
  - override /task: language
  - override /model: stack_rnn

task:
  name: reverse

trainer:
  method: bptt
  steps: 1000
  learning_rate: 0.01
  goal: 0.0002    # validation loss with exact stack actions
  harden: [200, 400]
  restarts: 4
