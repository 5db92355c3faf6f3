"""``tb.audit``: hold each variable's density, generator and transform to one another."""
