"""Finds the names that people use for containers, pods and virtual machines, from files on the host alone."""
