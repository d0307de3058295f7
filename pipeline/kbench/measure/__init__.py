"""The steps from a revision to a stored measurement, and from two revisions to a comparison."""
