"""What the clusters of a cut are like: their profile, traits, words and titles."""
