"""Traces the latency of each request with BPF programs on raw tracepoints. No compiler is needed at run time."""
