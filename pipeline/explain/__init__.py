"""Measurements of one trained network: its curvature, its zeros and its activations."""
