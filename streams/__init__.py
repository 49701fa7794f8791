"""All I/O: the hosts that run the fold, and what talks to Kafka, to services and to models."""

import trackrecord.compat  # noqa: F401
