"""`kith clean`: finds bad readings with hindsight, and has `kith fill` replace them."""
