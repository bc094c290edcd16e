"""The only code that loads a disk, and then only through a scratch file of its own."""
