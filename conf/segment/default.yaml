method: network   # or threshold, the textbook baseline
checkpoint: null  # null: the shipped weights for the scene's sensor
threshold: null   # a pixel is water from this probability up; null: the checkpoint's own
device: auto      # cpu, cuda, cuda:N, or auto: a GPU only for long work, if it is faster
runtime: auto     # auto, openvino or torch
precision: auto   # auto (16 bits where the hardware has them) or float32
