"""What each command does, as a function. The command line and the public API both call these."""
