"""Runs the collection against sandboxes and submits jobs there, for the tests and the other tools."""
