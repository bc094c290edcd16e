"""Speed and accuracy, each as a ratio to a peer in the same run. Run as `python -m benchmarks.NAME`."""
