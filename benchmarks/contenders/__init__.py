"""One module for each contender. Each runs in a process of its own, a peer's in an environment of its own."""
