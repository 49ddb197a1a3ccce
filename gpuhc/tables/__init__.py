"""Reading users' files and data frames, and turning them into points."""
