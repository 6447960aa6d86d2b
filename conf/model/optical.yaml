defaults:
  - default
  - _self_

stride: 16  # the shipped optical model's network
