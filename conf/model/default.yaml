arch: floodvit     # or any architecture of segmentation-models-pytorch, such as unet or fpn
encoder: floodvit  # or a timm ViT; for other architectures, any smp encoder
# The rest shape arch floodvit only.
blocks: 2          # transformer blocks; of a timm ViT, how many to keep, or null for all
width: 16          # channels in the finest layer
stride: 32         # pixels across one token: 16 or 32
spectral: 0        # channels of the path that judges each pixel by its own bands; 0: none
tile_factor: 2     # with our encoder, scenes are mapped in tiles this many times the side of the training tiles
