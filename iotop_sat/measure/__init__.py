"""Arithmetic on counters: rates, baselines, tails and stacks. Nothing here does I/O or reads a clock."""
