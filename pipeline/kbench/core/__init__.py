"""The records and errors that all packages share. Nothing here does I/O."""
