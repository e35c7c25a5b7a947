"""From cells to tables: the retina, and the where and what nets."""
