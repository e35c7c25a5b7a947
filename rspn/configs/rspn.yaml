defaults:
  - _self_
  - trainer: default
  - task: null
  - model: null
  - grow: null
  - prune: null
  - experiment: null

seed: 0
engine: auto    # auto, fused or eager
device: auto    # auto, cpu, cuda or cuda:N
resume: false
