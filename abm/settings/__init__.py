"""What a scenario can say, how it is changed, and how a bad one is described."""
