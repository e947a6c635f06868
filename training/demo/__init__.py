"""`kith demo`: a simulated home, trained on and then played to the real agent."""
