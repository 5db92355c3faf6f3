"""How the evidence and the posterior move with the prior."""
