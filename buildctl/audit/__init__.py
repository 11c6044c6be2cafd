"""Checks that files will load on the device that they are meant for.

`check` is the way in. It reads the files into a `tree.FileTree`, and applies the `rules` and, for
wheels and Android's archives, those in `packages`. `loader` and `binding` work out what the
device's dynamic loader would do. `elf_reader`, `symbols` and `ar` read the binary formats.
"""
