"""Graph-BERT (Zhang, Zhang, Xia and Sun, 2020): a transformer over each node and those most intimate with it."""
