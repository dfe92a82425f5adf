"""Holds the model of Kueue's scheduler to the real one, and measures its speed."""
