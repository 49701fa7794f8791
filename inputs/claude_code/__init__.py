"""Claude Code's transcripts and hooks, as our events."""
