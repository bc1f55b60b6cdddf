"""Skip-gram and CBOW on walks."""
