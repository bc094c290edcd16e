"""Finds tasks that stay blocked on I/O.

The kernel keeps no count of such tasks, and reading the state of every thread is expensive.
"""
