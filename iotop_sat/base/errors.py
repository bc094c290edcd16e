"""Failures that the user can act on. Each message is one line naming the cause and the remedy."""


class IosatError(Exception):
    """Something could not be done; the command exits with status 1."""

    exit_status = 1


class UsageError(IosatError):
    """The command line is wrong; the command exits with status 2."""

    exit_status = 2


class OutOfResourcesError(IosatError):
    """The host has no process, descriptor or memory to spare. It should cost a feature, and never the monitor."""


class NoSuchTargetError(IosatError):
    """What the user named is no device and no path."""
