"""Federated training: who trains how much goes in, a new model and its scores come out.

`settings`, `records`, `check` and `tables` do not import torch. `federation` does.
"""
