defaults:
  - default
  - _self_

spectral: 16
tile_factor: 4
