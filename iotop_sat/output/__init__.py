"""Everything that shows snapshots other than the screen."""
