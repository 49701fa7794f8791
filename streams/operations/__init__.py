"""An operator's tasks on Kafka: checking a set-up, export, import and recovery."""
