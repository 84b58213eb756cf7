"""Markowitz portfolios of devices, as in FL-IMP (arXiv 2305.04081).

Every command imports every mechanism, so SciPy and the solver are imported only where used.
"""
