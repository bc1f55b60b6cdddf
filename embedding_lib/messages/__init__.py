"""What users are told: errors and progress."""
