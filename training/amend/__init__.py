"""Changes a bundle's limits, rules, budget and sensors with no training. Nothing here imports torch."""
