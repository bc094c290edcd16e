"""The fsync probe: `run` makes the load, `findings` interprets the result, and `text` describes it."""
