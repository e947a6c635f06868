"""What a replay gave, as tables."""
