"""Per-request latency from one BPF raw tracepoint, loaded without a compiler."""
