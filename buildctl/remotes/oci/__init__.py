"""This package keeps a remote in a repository of an OCI registry."""
