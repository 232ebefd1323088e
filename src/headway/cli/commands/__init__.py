"""One module for each command, with `add_flags(parser)` and `main(args)`.

Those that are typed most import the library only in `main`, so that their help and completion are quick.
"""
