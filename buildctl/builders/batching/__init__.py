"""This package rewrites CMake's Ninja file, with batches of sources and precompiled headers.

`acceleration` is the way in. Every choice follows from the text of the sources alone, so every
build of the same sources makes the same choices.
"""
