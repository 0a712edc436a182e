"""Exports of tracing tools. Each module turns its format into spans, and `assembly` joins a trace's spans."""
