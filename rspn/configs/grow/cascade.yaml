units: [tanh]   # activations of the single units to try
recurrent: null # whether to try units that read their own last value; null does for sequences
kernels: []     # sides of the convolution kernels to try on each grid input
runs: []        # run folders to try whole
tries: 16       # rivals of each kind, trained together
epochs: 100     # for a set of rivals or for the output layer, at most
recruits: 30    # at most
patience: 3     # stop after this many recruits without a better validation
