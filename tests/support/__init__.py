"""Real parts for tests: a broker, the agent as its own process, a listener, and small trained bundles."""
