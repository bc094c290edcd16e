"""Benchmarks of iosat's speed and accuracy. Run one with `python -m benchmarks.NAME`.

Results are compared with another tool or version in the same run, because absolute figures vary with the machine.
"""
