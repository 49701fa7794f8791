"""The programs that are measured beside ours. Each host runs in an environment of its own."""
