"""The model of rows: an ensemble that trains with columns masked, so that any may be unknown."""
