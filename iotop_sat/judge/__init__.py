"""Decides what is wrong, how badly, since when, and who is causing it. The text for users is in `render`."""
