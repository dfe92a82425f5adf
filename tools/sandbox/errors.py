"""The sandbox's own failure."""


class SandboxError(Exception):
    """A program could not be installed, started or run."""
