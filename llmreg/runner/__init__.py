"""Schedules samples, resamples suspects and journals every call."""
