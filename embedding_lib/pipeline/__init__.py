"""What a stage is, and the life cycle that every run shares."""
