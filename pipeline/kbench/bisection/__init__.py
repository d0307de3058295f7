"""Finds the commits that make two ends differ. Start with `driver.py`, which has the whole path."""
