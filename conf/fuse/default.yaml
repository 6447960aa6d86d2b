defaults:
  - /ingest@ingest: default  # how to read that scene, as in fuse.ingest.bands=[VV,VH]
  - _self_

scene: []         # the other sensor's view of the same ground
checkpoint: null  # its weights; null: the shipped ones
blend_hours: 48   # passes further apart are not blended: up to 14 days, the other fills in what this one did not see
