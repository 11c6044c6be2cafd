"""This package pins and fetches what a build reads: sources, conda packages and SDKs."""
