"""`make bench-alerts`: how often the pages are false, and how soon they come, on simulated agents."""
