"""A report as one HTML file. These modules gather the data, and the files in `../page/` draw it."""
