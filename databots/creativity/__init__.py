"""A Creativity Machine: an imaginer under weight noise, and its critics."""
