"""Logs in, results out. Knows nothing of commands or of how a result is shown."""
