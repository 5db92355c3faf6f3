"""How a record is shown and stored: its page, its files, and the base class that joins them."""
