defaults:
  - default
  - _self_

batch_size: 16
learning_rate: 2.0e-3
weight_decay: 0.05
cutmix: 0.25
consistency: 0.0  # a pixel's own spectrum decides most of it, so the tiles hardly matter
band_distillation: 0.5
