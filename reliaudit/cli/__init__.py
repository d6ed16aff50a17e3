"""The command line. Each command imports the heavy parts itself, so that ``--help`` answers at once."""
