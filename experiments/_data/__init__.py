"""The data sets that the experiments use, and what several experiments share about them."""
