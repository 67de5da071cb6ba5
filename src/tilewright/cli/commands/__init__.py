"""One module for each subcommand; the first line of its docstring is its line in the help."""
