"""One module for each command that writes a folder."""
