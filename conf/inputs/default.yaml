# What a new model takes and gives. A checkpoint carries its own copy, which prediction follows.
threshold: 0.35  # water from this probability up: on calibrated ones, the best cut for an IoU of 0.5 to 0.6
sar:
  tile: 256
  outputs: [water]
  channels:  # dB, clipped as the shipped model's training chips were
    - {band: copol, low: -23, high: 0, stand_in: crosspol, fill: 0}
    - {band: crosspol, low: -28, high: -5, stand_in: copol, fill: 0}
optical:
  tile: 128
  outputs: [water, hidden]
  channels:  # on a log scale, band ratios such as the water indices are plain differences
    - {band: blue, low: 0, high: 0.8, log_shift: 0.03, stand_in: green}
    - {band: green, low: 0, high: 0.8, log_shift: 0.03}
    - {band: red, low: 0, high: 0.8, log_shift: 0.03}
    - {band: nir, low: 0, high: 0.8, log_shift: 0.03}
    - {band: swir16, low: 0, high: 0.8, log_shift: 0.03, stand_in: nir}
    - {band: swir22, low: 0, high: 0.8, log_shift: 0.03, stand_in: nir}
