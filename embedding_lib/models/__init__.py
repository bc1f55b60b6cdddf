"""Node models that need no walks: LINE, SDNE and Graph-BERT."""
