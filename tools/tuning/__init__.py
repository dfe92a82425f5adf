"""Judges settings by simulating weeks of Microsoft's Philly trace. docs/simulate.md has the method."""
