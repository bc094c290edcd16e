"""Snapshots as text. Spans carry a role such as "warning", never a colour."""
