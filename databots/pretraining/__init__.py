"""The generators and trainers that make the shipped weights. Nothing imports this at run time."""
