"""Failures that the user can act on. Each message is one line naming the cause and the remedy."""


class IosatError(Exception):
    """Something could not be done; the command exits with status 1."""

    exit_status = 1


class UsageError(IosatError):
    """The command line is wrong; the command exits with status 2."""

    exit_status = 2


class OutOfResourcesError(IosatError):
    """The host is out of processes, file descriptors or memory.

    Callers should do without the affected feature and keep the monitor running.
    """


class NoSuchTargetError(IosatError):
    """The target that the user named is neither a device nor an existing path."""
