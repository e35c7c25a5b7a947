"""Autoencoders that learn a table's ordinary rows and mark the rest."""
