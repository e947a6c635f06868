"""One round of retraining: pull what is new, train, compare, and deploy if better. Only a child imports torch."""
