finetune: null             # a checkpoint to start from, or "shipped"; it replaces model and inputs
pretrained: true           # otherwise, start a published encoder from its weights (a download)
seed: 0
epochs: 45                 # unless given, fine-tuning takes one per five chips of its smallest folder, up to this
steps_per_epoch: 100       # an epoch is this many batches of random tiles; a run resumes from the last one
batch_size: 8              # per device
optimizer: muon            # or adamw
learning_rate: 1.5e-3      # the peak: warm-up, then a cosine to zero
encoder_rate_factor: 0.4   # for a published encoder
finetune_rate_factor: 0.2
weight_decay: 0.2
water_weight: 1.0          # a missed water pixel costs this many false ones; only 1 keeps probabilities true
cutmix: 0.0                # the share of tiles that get one side of another
consistency: 16.0          # cost of answering differently when a tile is shifted; a quarter are shown twice for it
band_distillation: 0.0     # weight of the answer with every band, as a target for a tile that was left fewer
anchor: 50.0               # in fine-tuning, cost of changing the answer where nothing is labelled
train_on_valid: false      # also train on the validation chips, once the settings are chosen; nothing is then scored
validate_every: 15         # epochs; the curves and examples are drawn as often
precision: auto            # mixed where the hardware has it, or a Lightning precision such as 32-true
accelerator: auto          # auto, cpu or cuda
devices: 1                 # more trains in parallel, with DDP; -1: every GPU
workers: 0                 # processes that prepare tiles; a GPU wants several
