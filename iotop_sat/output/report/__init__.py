"""The HTML report. It needs the `report` extra, and the monitor never imports it."""
