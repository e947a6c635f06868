"""The one exception that users are meant to read."""


class KithError(Exception):
    """A mistake that the user can mend. The message names the file, line or key, and the remedy."""
