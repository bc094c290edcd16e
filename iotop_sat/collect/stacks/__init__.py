"""Readers of arrays, volumes and pools. Each may block, and gives None for one that is simply well."""
