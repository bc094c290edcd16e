"""iosat: a disk monitor that compares each device's latency with its own low-load baseline."""

__version__ = "0.2.0"
