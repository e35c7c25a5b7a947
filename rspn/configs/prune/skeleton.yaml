tolerance: 0.01   # the share by which the monitored value may worsen, unless trainer.goal is met
steps: 200        # of retraining after a cut, at most
patience: 10      # stop when this many of the smallest cuts fail in a row
