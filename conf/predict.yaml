defaults:
  - ingest: default
  - tiling: default
  - segment: default
  - fuse: default
  - reference: default
  - terrain: default
  - vectorize: default
  - impact: default
  - rescue: default
  - publish: default
  - _self_

output_dir: outputs  # each scene gets a folder in here
