"""Short programs that use the client."""
