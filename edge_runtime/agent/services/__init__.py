"""A module per feature of the agent. `edge_runtime.agent.wiring` lists them in order."""
