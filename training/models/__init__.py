"""The layers and models that several tasks share."""
