arch: floodvit
encoder: vit_base_patch16_224.augreg_in21k_ft_in1k
blocks: null
width: 32
stride: 16
spectral: 0
tile_factor: 1
