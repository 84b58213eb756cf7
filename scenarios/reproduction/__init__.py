"""The papers' experiments, run by the ordinary engine and set beside the papers' claims.

A paper is a module with the two functions of `frame.Paper`.
"""

PAPERS = {"semts": "scenarios.reproduction.semts", "fl-imp": "scenarios.reproduction.fl_imp"}
