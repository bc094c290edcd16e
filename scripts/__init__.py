"""Development scripts that build the generated files and fuzz the parsers. Run as `python -m scripts.NAME`."""
