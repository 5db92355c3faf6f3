"""What runs an experiment: the ``Study`` that it fills in, the runner and the catalogue."""
