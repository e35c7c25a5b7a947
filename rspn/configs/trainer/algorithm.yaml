# For learning an algorithm: start again from new weights until validation is all but perfect.
defaults:
  - default
  - _self_

method: bptt
optimiser: soap
steps: 1000
learning_rate: 0.01
validate_every: 100
patience: null
goal: 0.001
restarts: 9
