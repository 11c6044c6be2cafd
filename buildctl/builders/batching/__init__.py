"""This package rewrites a build.ninja to use batches and precompiled headers."""
