# For `rspn fit`, which replaces each `auto` with a value that suits the table's size.
defaults:
  - default

steps: auto
batch_size: auto
learning_rate: auto
validate_every: auto
final_rate: 0.0
weight_decay: auto
patience: 12
