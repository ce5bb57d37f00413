repos:
  - repo: local
    hooks:
      - id: cubindgen-check
        name: cubindgen check
        entry: make check
        language: system
        pass_filenames: false
        files: ^(gen|generated|headers|templates)/
