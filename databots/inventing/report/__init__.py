"""What the engineer sees: the ideas beside the best known row, in words, files and a picture."""
