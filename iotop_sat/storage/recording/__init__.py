"""Reads and writes recordings.

A recording is a gzip stream of lines: a header, then one JSON object per sample. See docs/internals/formats.md.
"""
