"""The one exception that stands for a user's mistake."""


class GaitError(Exception):
    """Input that cannot be used. The message gives the cause and the remedy, and is shown as it is."""
