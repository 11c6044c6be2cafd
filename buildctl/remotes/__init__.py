"""Remotes hold published bundles and shared caches, and package indexes hold wheels."""
