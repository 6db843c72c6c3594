"""The subcommands of `dpm`, with one module for each."""
