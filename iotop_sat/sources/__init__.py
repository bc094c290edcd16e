"""Sources of samples: this machine, a recording or log, or a simulation."""
