"""From a NIR graph, as other toolkits write it, to a `Network`."""
