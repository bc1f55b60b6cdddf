"""Reading what a run has stored: its graph and embeddings, searches and scores."""
