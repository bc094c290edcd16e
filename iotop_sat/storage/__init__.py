"""The files that iosat keeps. Each format is versioned, with its reader beside its writer."""
