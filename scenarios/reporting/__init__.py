"""A result folder as one page, with its figures and tables as files."""
