arch: floodvit-v1  # the radar network of floodvit 0.3.0
encoder: vit_tiny_patch16_224.augreg_in21k_ft_in1k
blocks: 4
width: 16
stride: 16
spectral: 0
tile_factor: 1
