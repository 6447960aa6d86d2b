defaults:
  - /ingest@ingest: default  # how to read the earlier scene, as in reference.ingest.bands=[VV,VH]
  - _self_

# Water is called flood only against a reference: either of these, or both.
water: []          # a mask, a JRC Global Surface Water layer, or polygons of normal water; or tiles of one
before: []         # the scenes of a pass from before the flood
kind: auto         # what the raster holds: auto, mask, occurrence, seasonality or extent
permanent_pct: 80  # ground that is wet for this share of the time, or 10 months a year, holds normal water
seasonal_pct: 8    # and from this share, which is a month a year, seasonal water
same_flood_days: 40  # an earlier pass within this time may have seen the same flood; 0 if you know that it did not
brighter_db: 3     # ground near the flood is possible water if its co-pol rose this much since the earlier pass
