finetune: null             # a checkpoint to start from, or "shipped"; it replaces model and inputs
pretrained: true           # otherwise, start the encoder from its published weights (a download)
seed: 0
epochs: 45                 # unless given, fine-tuning takes one per five chips of its smallest folder, up to this
steps_per_epoch: 100       # an epoch is this many batches of random tiles; a run resumes from the last one
batch_size: 4              # per device
optimizer: muon            # or adamw
learning_rate: 3.0e-3      # the peak: warm-up, then a cosine to zero
encoder_rate_factor: 0.2
finetune_rate_factor: 0.1
weight_decay: 0.05
water_weight: 1.0          # a missed water pixel costs this many false ones; only 1 keeps probabilities true
consistency: 8.0           # cost of answering differently when a tile is shifted; 0 halves the work per tile
anchor: 50.0               # in fine-tuning, cost of changing the answer where nothing is labelled
validate_every: 5          # epochs
precision: auto            # mixed where the hardware has it, or a Lightning precision such as 32-true
accelerator: auto          # auto, cpu or cuda
devices: 1                 # more trains in parallel, with DDP; -1: every GPU
workers: 0                 # processes that prepare tiles; a GPU wants several
