"""What users call from Python. `gpuhc/__init__.py` gives these their public names."""
