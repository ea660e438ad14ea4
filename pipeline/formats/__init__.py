"""Log formats: one file each, turning a record into calls."""
