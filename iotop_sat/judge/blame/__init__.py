"""Who causes a device's load, and who waits on it. docs/blame.md explains the rules."""
