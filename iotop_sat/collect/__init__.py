"""Readers of /proc and /sys. Roots are passed in, so that tests can use fixture trees."""
