schema: 1
name: myapp
version: 1.0
description: An application and a custom operator, built against the executorch bundle
needs: [executorch]
sources:
  app: {path: src}
