site_name: omicmr
use_directory_urls: false
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn

theme:
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight

nav:
  - Quick start: index.md
  - Tutorials:
      - Metabolites: tutorials/metabolites.md
      - Genes with a cohort: tutorials/cohort.md
      - Genes from summary statistics: tutorials/summary-statistics.md
  - Guide:
      - which-method.md
      - results.md
      - plots-and-reports.md
      - assumptions.md
      - input-formats.md
      - harmonisation.md
      - scans.md
      - coming-from.md
  - Methods:
      - mr-bma.md
      - mr-link.md
      - sparse-model.md
      - cis.md
      - mr-link-2.md
      - classical-mr.md
      - colocalisation.md
      - fine-mapping.md
      - instruments.md
  - Evidence:
      - bma-simulations.md
      - link-simulations.md
      - method-comparison.md
      - benchmarks.md
  - Reference:
      - api.md
      - architecture.md
