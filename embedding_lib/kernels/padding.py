"""How wide a kernel's matrix is. Estimates of memory need this without loading Numba."""

LINE = 16  # floats in a cache line; rows are padded to whole lines


def padded(dim: int) -> int:
    """The floats that a row of `dim` numbers takes up."""
    return -(-dim // LINE) * LINE
