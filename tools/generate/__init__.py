"""Writes the files that follow from others: the schema, the roles' documentation, the changelog and ignore lists."""
