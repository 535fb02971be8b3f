"""Spikes and events: reading them as samples, and writing those of a run."""
