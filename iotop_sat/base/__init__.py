"""What every layer may use: errors, units, histograms and child processes."""
