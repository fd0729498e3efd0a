"""Fitting a network: the narrow interface, gradient descent behind it, and the device policy."""
