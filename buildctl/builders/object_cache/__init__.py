"""This package is the cache of compiled objects, which makes a clean build fast.

It runs inside the sandbox, so it imports only from the standard library.

ccache keys an object by the files that the preprocessor read. That is not enough here: a new
header may hide another or answer a `__has_include`, and the assembler reads files of its own.
"""
