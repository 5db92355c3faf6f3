"""Named posteriors with known answers, on which to test a sampler."""
