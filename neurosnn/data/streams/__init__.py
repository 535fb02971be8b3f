"""Streams: a logger's frames without end, under a label that changes."""
