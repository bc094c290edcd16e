"""The interactive full-screen interface. This is the only package that imports Textual."""
