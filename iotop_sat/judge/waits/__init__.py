"""Judging a device's waits: each is compared with the best reference at hand. docs/method.md explains it."""
