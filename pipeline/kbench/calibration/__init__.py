"""Fits the model's CPU profile to this host. jobs/calibrate.py runs the steps in order."""
