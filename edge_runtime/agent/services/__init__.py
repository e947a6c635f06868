"""A module per service; see `edge_runtime.agent.service`."""
