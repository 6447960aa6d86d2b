defaults:
  - default
  - _self_

arch: unet
encoder: tu-resnet18
tile_factor: 1
