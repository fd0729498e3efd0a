"""Using a trained network: the export, and its self-check."""
