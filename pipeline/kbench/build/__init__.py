"""Builds a commit's kernel and module. `builder.py` is the place to start reading."""
