"""The recording: a header line, then a JSON object for each frame, in a gzip stream. docs/formats.md has the keys."""
