"""Users' text on a terminal."""


def printable(line: str) -> str:
    """A line with its control characters spelt out, so that a terminal obeys none."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
