"""The demo: a simulated server with guided scenarios that teach how to read disk statistics."""
