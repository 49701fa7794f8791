"""A broker and a worker on this machine, without Docker."""
