"""Finding the tasks that stay blocked. The kernel keeps no count of them, and looking at every thread is dear."""
