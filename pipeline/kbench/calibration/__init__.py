"""Fits the model's CPU profile to this host. `driver.calibrate` is the way in."""
