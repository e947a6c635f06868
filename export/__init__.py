"""From a torch module to a checked graph, a signed release and a gateway package."""
