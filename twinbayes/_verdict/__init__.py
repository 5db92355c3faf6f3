"""The three checks of a pair of twins, and the verdict that they add up to."""
