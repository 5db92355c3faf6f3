"""A ``Reference`` for a PyMC model, from its own density and never from the draws it judges."""
