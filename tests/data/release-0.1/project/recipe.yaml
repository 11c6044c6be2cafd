schema: 1
name: stored
version: 2.0
description: A recipe that uses most of what the first release had
options:
  tone: {values: [soft, loud], default: soft}
sources:
  stored: {path: src, patches: [louder.patch], license: Apache-2.0}
  hidden: {path: secret, private: true}
needs: [base]
tools: {base: base}
environment: {GREETING: hello}
cmake:
  batch-folders: false
  seconds: {slow.c: 3}
  defines: {TONE: $(options.tone)}
tests:
  speaks: {run: [bin/speak], stdout-contains: HELLO}
packages: {pypi: [six==1.16.0]}
