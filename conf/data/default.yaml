folders: []        # data sets; with none, training downloads Sen1Floods11
sensor: null       # sar or optical; null: what the chips are, and sar for Sen1Floods11
exclude: []        # chip names to leave out, with wildcards, such as ['India_*']
shares: []         # how many of the tiles each folder supplies, such as [3,1]; none: by labelled area
correct_labels: [] # names of optical folders whose labels are to be corrected where the image contradicts them
# What the values in label rasters mean. Any other value is refused.
water: [1]
dry: [0]
hidden: []         # cloud and its shadow
unknown: [-1]      # and the raster's own nodata value
