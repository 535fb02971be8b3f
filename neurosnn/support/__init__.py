"""What any program needs, and knows nothing of spikes: limits, records, files, progress and trials."""
