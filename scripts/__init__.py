"""Remaking what is generated. Run as `python -m scripts.NAME`."""
