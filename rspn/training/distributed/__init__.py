"""One job shared among the processes that `torchrun` starts."""
