"""Utilities that every layer may import: errors, units, histograms and child processes."""
