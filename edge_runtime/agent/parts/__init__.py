"""What the services are built from and given: the brokers, the running engine, the recorder, alerts and status."""
