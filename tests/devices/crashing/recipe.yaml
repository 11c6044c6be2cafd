schema: 1
name: crashing
version: 1
sources:
  app: {path: src, folder: own-name}
cmake:
  build-type: RelWithDebInfo
tests:
  null-pointer: {run: [bin/app, library]}
