"""Reads and writes recordings.

A recording is a gzip stream of lines: a header, then one JSON object per sample. docs/formats.md lists the keys.
"""
