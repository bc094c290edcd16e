"""Every output format except the screen: text, JSON, the monitoring plugin, Prometheus metrics and HTML."""
