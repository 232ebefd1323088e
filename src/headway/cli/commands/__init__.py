"""One module for each command, with `add_flags(parser)` and `main(args)`."""
