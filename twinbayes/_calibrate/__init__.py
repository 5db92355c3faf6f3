"""Draw parameters from the prior, simulate data and fit them: to test a sampler, or the verdict."""
