"""What `trackrecord serve` serves."""
