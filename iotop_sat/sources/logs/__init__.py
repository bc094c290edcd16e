"""Parsers for the logs of other tools, such as iostat and sar, and for iosat's own recordings."""
