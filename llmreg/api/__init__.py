"""What the commands do, as functions. The command line and the public API both call these."""
