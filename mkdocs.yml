site_name: jaxprop
theme: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            docstring_options: {warnings: false}
nav:
  - Getting started: index.md
  - The command: command.md
  - Tables: tables.md
  - The default model: auto.md
  - Models and sweeps: models.md
  - Writing a kernel: kernels.md
  - Choosing a validation scheme: validation.md
  - Uncertainty and domain: uncertainty.md
  - Scaling up: scaling.md
  - As a back end: backend.md
  - The three methods: methods.md
  - Benchmarks: benchmarks.md
  - API: api.md
  - The model file: model-file.md
  - Architecture: architecture.md
  - Contributing: contributing.md
