"""New rows worth trying, from a table of designs and their results."""
