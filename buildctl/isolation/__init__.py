"""This package keeps undeclared inputs out of a build."""

NO_ISOLATION = "none"
"""A build that ran in neither a sandbox nor a container records this."""
