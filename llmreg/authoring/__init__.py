"""Writing suites and cases for the user: init, add and personas."""
