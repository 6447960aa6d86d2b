defaults:
  - data: default
  - ingest: default
  - inputs: default
  - model: default
  - fit: default
  - tiling: default
  - _self_

output_dir: null  # null: runs/sar or runs/optical
