"""Finds which programs cause a device's load, and which wait for it. docs/internals/blame.md explains the rules."""
