# Null means: as the file or its product says.
bands: null       # a name for each band of the file, in order, such as [VV,VH]; "-" skips one
units: null       # dB, power, amplitude or reflectance
scale: null       # stored value * scale + offset is in those units
offset: null
acquired: null    # pass time, ISO 8601; UTC unless it has an offset
max_pixel_m: 100  # coarser scenes are refused
bbox: null        # map only this part: [west, south, east, north] in degrees
area: null        # or only inside the polygons in this file
dem: []           # heights to terrain-correct raw radar with; by default, those of the main scene, or terrain.dem
districts: []     # boundaries in which to find an area by its name; by default, impact.districts
