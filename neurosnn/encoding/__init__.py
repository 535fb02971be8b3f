"""From a sample's values to input spikes, and from output spikes to an answer."""
