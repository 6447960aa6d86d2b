defaults:
  - data: default
  - ingest: default
  - inputs: default
  - model: default  # for optical chips, `floodvit train` takes model=optical and fit=optical unless you choose
  - fit: default
  - tiling: default
  - _self_

output_dir: null  # null: runs/sar or runs/optical
