"""The train stage: walks in, one vector for each node out."""
