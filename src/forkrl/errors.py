"""Errors whose message is meant for the user."""


class ForkrlError(Exception):
    """Stops the work. The command line prints the message, with no traceback."""


class InputError(ForkrlError, ValueError):
    """A file, setting or argument is wrong. The message names it and the fix."""
