"""Replays jobs on the sandbox's real schedulers, in compressed time."""
