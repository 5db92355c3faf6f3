# `make docs` builds the site into build/site. tools/manual.py gives it the repository's own layout.
site_name: twinbayes
site_description: Is this Bayesian computation right?
site_dir: build/site
use_directory_urls: false  # so that the pages also open as plain files
strict: true
hooks: [tools/manual.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the default fonts come from the network
  palette: {primary: white, accent: indigo}
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
extra_css: [docs/site.css]

markdown_extensions:
  - md_in_html
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.escapeall  # as in CommonMark, which the reports are written in
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/tree]  # the package as it is installed; see `make tree`
          options:
            allow_inspection: false  # read the source, and import none of it
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            filters: ["!^_"]
            inherited_members: true
            line_length: 90
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: README.md
  - Tutorials:
      - docs/tutorials/twins.md
      - docs/tutorials/hierarchy.md
      - docs/tutorials/bambi.md
      - docs/tutorials/testing.md
  - Guides:
      - docs/guides/questions.md
      - docs/guides/checking.md
      - docs/guides/references.md
      - docs/guides/evidence.md
      - docs/guides/model-selection.md
      - docs/guides/sensitivity.md
      - docs/guides/test-kit.md
      - docs/guides/priors.md
      - docs/guides/online-updating.md
      - docs/guides/reports.md
      - docs/guides/sweeps.md
      - docs/guides/extending.md
  - Explanations:
      - docs/explanations/integration.md
      - docs/explanations/verdict.md
      - docs/explanations/reweighting.md
      - docs/explanations/penalties.md
  - Reference:
      - docs/reference/glossary.md
      - docs/reference/measurements.md
      - docs/reference/command-line.md
      - docs/reference/files.md
      - docs/reference/normalisation.md
      - docs/reference/formats.md
      - Families:
          - docs/reference/families/README.md
          - docs/reference/families/coin.md
          - docs/reference/families/categorical.md
          - docs/reference/families/poisson.md
          - docs/reference/families/number-game.md
          - docs/reference/families/t-test.md
          - docs/reference/families/hierarchical.md
          - docs/reference/families/ridge.md
          - docs/reference/families/lasso.md
          - docs/reference/families/regression.md
          - docs/reference/families/g-prior.md
          - docs/reference/families/logistic.md
          - docs/reference/families/normal-mean.md
          - docs/reference/families/normal-precision.md
          - docs/reference/families/normal-wishart.md
          - docs/reference/families/exponential-family.md
      - API: docs/reference/api.md
  - Gallery: results/README.md
  - Project:
      - CHANGELOG.md
      - docs/development.md
