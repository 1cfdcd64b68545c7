"""The command line: thin shells over `antcli.workflows`, with tables, progress and errors."""
