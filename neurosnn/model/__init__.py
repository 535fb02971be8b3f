"""A model, and using one: storing it, describing it, giving it data and running it."""
