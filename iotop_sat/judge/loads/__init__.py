"""What the results of a probe, a sweep or a suite mean. These decide; `render` has the words."""
