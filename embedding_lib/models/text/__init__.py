"""Words from text in any script: a bag of n-grams, and word vectors."""
