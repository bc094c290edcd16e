"""Plain records: what is collected, stored and fed to the engine."""
