"""Diff, statistics, thresholds and the verdict. Pure functions: no I/O."""
