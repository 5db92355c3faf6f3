"""The one exception that a user's mistake raises."""


class InputError(ValueError):
    """Bad input. The message names the argument, its value and the mend."""
