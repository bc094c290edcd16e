"""Every decision: what is wrong, how badly, since when, and who is doing it. It has no words."""
