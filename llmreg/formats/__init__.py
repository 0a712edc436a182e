"""One module for each outside format. Pure functions: data in, the record out, and back."""
