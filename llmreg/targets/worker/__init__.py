"""Code for the application's own interpreter: Python 3.9 or later, and the standard library alone."""
