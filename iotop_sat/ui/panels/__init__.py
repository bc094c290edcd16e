"""The panels that the pages are made of."""
