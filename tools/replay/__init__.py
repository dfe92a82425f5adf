"""Replays a job trace on the sandbox's real schedulers. See docs/replay.md."""
