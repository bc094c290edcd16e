"""Recordings of staged incidents, the ground truth of each, and a scorecard of the judge's verdicts on them."""
