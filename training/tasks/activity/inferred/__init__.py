"""Labels for a history that has none, from a hidden Markov model of the home that is read with hindsight."""
