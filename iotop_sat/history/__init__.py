"""Past snapshots and chart series, kept so that the screen can show and step through them."""
