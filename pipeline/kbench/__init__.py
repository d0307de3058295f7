"""Catches Linux route-lookup slowdowns and names the commit."""

__version__ = "0.1.0"
