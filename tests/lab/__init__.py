"""Whole Debian servers under QEMU, with no KVM and no network. docs/internals/lab.md says how to use them."""
