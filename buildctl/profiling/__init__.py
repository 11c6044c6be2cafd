"""Measuring what a model costs with a runtime, judging the result, and presenting it."""
