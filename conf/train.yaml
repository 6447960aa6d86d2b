defaults:
  - data: default
  - ingest: default
  - inputs: default
  - model: default  # unless you choose one, `floodvit train` takes detail for radar and optical for optical
  - fit: default
  - tiling: default
  - _self_

output_dir: null  # null: runs/sar or runs/optical
