"""The generator and the trainer of the shipped net. Nothing imports them at run time."""
