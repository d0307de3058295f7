"""Chooses which commit to test next, and works out what the answers mean. It does no I/O.

`strategy` searches for the steps of a figure, and `yes_no` for a fault. A step is the amount by
which one commit moves the figure.
"""
