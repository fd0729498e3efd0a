"""From what the user has to batches: sources, decoding, the store, duplicates, splits, feed."""
