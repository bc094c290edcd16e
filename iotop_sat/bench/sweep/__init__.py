"""The queue depth sweep: `run` makes the load, `findings` interprets the result, and `text` describes it."""
