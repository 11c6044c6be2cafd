"""This is the command line, which is the only code that prints."""
