"""Charges the modelled cost of each instruction to a source line. Start at profiler.py."""
