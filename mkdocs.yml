site_name: Canter
site_dir: build/site
use_directory_urls: false # so that it opens from a folder, with no server
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  Doxyfile
  __pycache__/
not_in_nav: source/
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [bindings]
          options:
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_options: { warnings: false }

nav:
  - Home: index.md
  - Start: [install.md, python.md, cpp.md, choosing.md, troubleshooting.md]
  - Algorithms: [ppo.md, a2c.md, sac.md, td3.md, dqn.md, dqfd.md]
  - Your task:
      - environments.md
      - actions.md
      - pixels.md
      - rare-rewards.md
      - demonstrations.md
      - games.md
      - multi-agent.md
      - symmetries.md
  - Your work:
      - command.md
      - agents.md
      - runs.md
      - compare.md
      - networks.md
      - shipping.md
      - real-time.md
      - c.md
      - algorithms.md
      - extending.md
      - stable-baselines3.md
  - Reference:
      - Python: python-api.md
      - C++: cpp-api/namespacecanter.html
      - C: source/lib/include/canter/canter.h.md
      - options.md
      - combinations.md
      - units.md
      - files.md
      - performance.md
      - architecture.md
