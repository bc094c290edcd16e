"""The queue depth sweep: `run` generates the load, `findings` interprets the result, and `text` describes it."""
