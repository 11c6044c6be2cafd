"""This package rewrites CMake's Ninja file, with batches of sources and precompiled headers.

`acceleration` is the way in. `grouping` chooses the batches, with `batches`, `includes`, `survey`
and `outline`. `precompiled` chooses the headers, with `opening`, `probing` and `preprocessed`.
Every choice follows from the sources and the compiler alone, so every build makes the same.
"""
