"""Files and databases. Each format gives cells, and knows nothing of tables."""
