"""What a result shows: its words and tables, its figures, and its model."""
