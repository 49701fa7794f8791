"""What is read from the state. A view changes nothing."""
