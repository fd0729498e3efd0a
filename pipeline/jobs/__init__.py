"""One function per command. These are the Python API."""
