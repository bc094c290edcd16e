"""Asks drives about their own state. Each reader may block, and raises an error for a reply that makes no sense."""
