"""The source that samples this machine in real time."""
