"""The command line. Each command has its own module, which is imported only when that command is run."""
