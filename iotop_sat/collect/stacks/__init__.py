"""Health readers for arrays, volumes and pools. Each may block, and returns None if all is healthy."""
