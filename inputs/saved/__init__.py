"""Files as people and their tools save them, read as the strict events that Kafka carries."""
