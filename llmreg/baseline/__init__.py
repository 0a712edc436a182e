"""The baseline: its file, reading it from disk or from git, and accepting a run into it."""
