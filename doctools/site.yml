# For Zensical. site.py adds the navigation, and builds from a copy in build/docs.
site_name: rspn
docs_dir: pages
site_dir: site
extra_css: [site.css]

theme:
  font: false # no request to a font host
  features: [content.code.copy, navigation.footer, navigation.top, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

validation:
  invalid_links: true
  invalid_link_anchors: true

# No syntax beyond GitHub's, and its anchors, so that a page reads the same in the repository.
markdown_extensions:
  - tables
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2
      slugify: { object: pymdownx.slugs.slugify, kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, returns_multiple_items: false, returns_named_value: false }
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
