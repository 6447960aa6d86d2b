method: network   # or threshold, the textbook baseline
checkpoint: null  # null: the shipped weights for the scene's sensor
threshold: 0.5    # a pixel is water from this probability up
device: auto      # auto, cpu, cuda or cuda:N
runtime: auto     # auto, openvino or torch
precision: auto   # auto (16 bits where the hardware has them) or float32
