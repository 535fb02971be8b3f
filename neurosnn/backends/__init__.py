"""The engines that run a network: Brian2, the float engine, and the two integer engines."""
