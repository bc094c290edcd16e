"""Arithmetic on counters: rates, baselines, tail latency and device stacks. Nothing here does I/O or reads a clock."""
