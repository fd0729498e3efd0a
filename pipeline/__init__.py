"""Train an image classifier, see how much it overfits, and export it."""
