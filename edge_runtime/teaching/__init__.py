"""Examples that users teach a gateway, and the prototypes that are made of them."""
