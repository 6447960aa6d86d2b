defaults:
  - ingest: default
