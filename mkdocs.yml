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
  - Gallery: results/README.md
  - API: docs/reference/api.md
  - Manual:
      - docs/calibration.md
      - docs/checking.md
      - docs/command-line.md
      - docs/development.md
      - docs/evidence-benchmarks.md
      - docs/evidence.md
      - docs/extending.md
      - docs/files.md
      - docs/model-selection.md
      - docs/normalisation.md
      - docs/online-updating.md
      - docs/penalties.md
      - docs/priors.md
      - docs/references.md
      - docs/reports.md
      - docs/sensitivity.md
      - docs/test-kit.md
      - docs/families/categorical.md
      - docs/families/coin.md
      - docs/families/exponential-family.md
      - docs/families/g-prior.md
      - docs/families/hierarchical.md
      - docs/families/lasso.md
      - docs/families/logistic.md
      - docs/families/normal-mean.md
      - docs/families/normal-precision.md
      - docs/families/normal-wishart.md
      - docs/families/number-game.md
      - docs/families/poisson.md
      - docs/families/regression.md
      - docs/families/ridge.md
      - docs/families/t-test.md
      - CHANGELOG.md
