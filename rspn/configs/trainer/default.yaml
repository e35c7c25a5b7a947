steps: 2000             # weight updates in one attempt, at most
batch_size: 32
optimiser: adamw        # soap, sgd, or one of torch.optim: rmsprop, {type: SGD, momentum: 0.9}
scheduler: null         # one of torch.optim.lr_scheduler: {type: StepLR, step_size: 500}
warmup: null            # steps over which the rate rises from 0
learning_rate: 0.003
final_rate: 1.0         # the rate falls along a cosine to this share of itself
weight_decay: 0.0
clip: 1.0               # the largest gradient norm; null for no clipping
validate_every: 50      # steps
patience: 10            # stop after this many validations without a better one; null never stops
monitor: loss           # what "better" means: a lower loss, or a higher score of this name
goal: null              # stop as soon as the monitored value is this good
restarts: 0             # further attempts from new weights, while the goal is not met
harden: null            # [first, last]: the steps over which memories go from soft to exact
settle: []              # nodes that stop learning as hardening begins; only exact actions then count
truncate: null          # update after each piece of this many time steps, and carry the state on
replay_every: null      # to save memory, keep a state this often and run the steps between again
checkpoint_seconds: 5   # the least time between checkpoints
method: auto            # BPTT, and evolution where that fails; or bptt or evolution alone
search: auto            # cma or genetic; auto takes both in turn for up to 100 real weights
population: null        # members of a generation; null leaves it to the search
spread: 1.0             # how far they first lie from the best weights, in typical weights
edge_cost: null         # evolve the structure too, adding this to the loss for each edge
