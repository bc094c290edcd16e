"""Recordings of staged incidents with their truths, and the scorecard that the judge is held to."""
