"""What a network is: spikes on a time grid, the neuron, float and integer networks, and specs."""
