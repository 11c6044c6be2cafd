# The hook runs the project's own lint script, so a commit is checked exactly as CI checks it.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: .ci/lint
        language: script
        pass_filenames: false
        files: \.(py|toml)$
