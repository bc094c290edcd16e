"""The fio suites: `run` generates the load, `findings` interprets the results, and `text` describes them."""
