"""What a column holds, and how its cells become numbers for a network."""
