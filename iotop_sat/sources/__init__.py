"""Where frames come from: this machine, a file, or a simulation."""
