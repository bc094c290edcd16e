"""The fio suites: `run` makes the load, `findings` interprets the results, and `text` describes them."""
