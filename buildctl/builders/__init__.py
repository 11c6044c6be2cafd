"""A builder turns the sources in a workspace into installed files."""
