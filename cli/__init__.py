"""The `trackrecord` command."""
