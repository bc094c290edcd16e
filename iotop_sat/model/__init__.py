"""The arithmetic and the judgement. Nothing here does I/O or reads a clock."""
