"""Metrics, calibration, intervals and mistakes: NumPy in, records out."""
