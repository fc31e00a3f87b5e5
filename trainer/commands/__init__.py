"""The command line. It parses options and calls the library."""
