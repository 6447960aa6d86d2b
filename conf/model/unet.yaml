defaults:
  - default
  - _self_

arch: unet
encoder: tu-resnet18
