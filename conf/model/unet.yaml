defaults:
  - default
  - _self_

arch: unet
encoder: resnet18
