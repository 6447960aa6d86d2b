folders: []        # data sets; with none, training downloads Sen1Floods11
sensor: null       # sar or optical; null: what the chips are, and sar for Sen1Floods11
exclude: []        # chip names to leave out, with wildcards, such as ['India_*']
# What the values in label rasters mean. Any other value is refused.
water: [1]
dry: [0]
hidden: []         # cloud and its shadow
unknown: [-1]      # and the raster's own nodata value
