"""Examples that users teach a gateway: asking for them, keeping them, and moving them between gateways."""
