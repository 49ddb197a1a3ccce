"""From bytes to typed cells."""
