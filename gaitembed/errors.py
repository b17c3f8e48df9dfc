"""The one exception that stands for a user's mistake."""


class GaitError(Exception):
    """Input that cannot be used. Its message names the cause and the remedy, and can be shown as it is.

    Example:
        >>> try:
        ...     gaitembed.load().embed("empty-corridor.mp4")
        ... except gaitembed.GaitError as error:
        ...     print(error)
    """
