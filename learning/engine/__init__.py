"""Local training of many clients, and the scoring of many models."""
