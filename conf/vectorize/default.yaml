min_area_ha: 0.05  # smaller patches stay in the rasters and totals, but get no polygon
