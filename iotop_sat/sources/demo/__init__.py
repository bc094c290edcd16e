"""A simulated disk, for teaching."""
