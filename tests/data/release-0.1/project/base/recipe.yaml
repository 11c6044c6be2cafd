schema: 1
name: base
version: 1
sources:
  base: {path: src}
bundle: {share/base/: $(sources.base)}
