"""``check`` and ``compare``: from a model or draws to a ``Result``."""
