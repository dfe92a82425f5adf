"""The one exception that reaches the user as a message."""

from __future__ import annotations


class Failure(Exception):
    """A run cannot go on. The text is for the user and says what to do."""
