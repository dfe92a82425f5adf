"""Writes the files that describe the variables, from the fields that validate them."""
