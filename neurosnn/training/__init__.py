"""The work around a learning rule: preparing a job, looping over epochs and quantizing the result."""
