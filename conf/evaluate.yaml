defaults:
  - data: default
  - ingest: default
  - tiling: default
  - segment: default
  - _self_

split: valid      # valid, test or bolivia; a folder without lists is scored whole
keep_bands: null  # score with these bands only, such as [green,red,nir] or [copol]
