"""Showing a run: the progress bar, TensorBoard events and pictures."""
