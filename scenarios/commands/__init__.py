"""The subcommands of `flabm`. They read arguments and print; the work is done elsewhere."""
