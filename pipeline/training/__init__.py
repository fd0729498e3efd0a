"""One run: the device policy, the compiled step, scoring, stopping and the logs."""
