"""This package pins and fetches, outside the sandbox, what a project's own build files download."""
