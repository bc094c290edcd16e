"""Reads and writes iosat's own files. Each format has a version, and its reader is kept next to its writer."""
