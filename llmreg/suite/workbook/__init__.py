"""Workbooks, read as the text that their cells show. One module for each file format."""
