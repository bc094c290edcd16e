"""The flight recorder's folder: a series of recordings, and an index of them. See docs/internals/formats.md.

The sampler's process decides what each file holds (`segments`), and a child process writes it (`store`). `catalog`
reads the folder. Everything that touches the folder can block, so a monitor does that only in a child process.
"""
