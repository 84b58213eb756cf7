"""Grids of runs: planned, spread over workers, stored one by one, and gathered into tables."""
