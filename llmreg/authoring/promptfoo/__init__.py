"""Turning a promptfoo config into a suite. The meanings are those of promptfoo 0.126."""
