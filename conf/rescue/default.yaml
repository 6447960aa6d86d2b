launch: []   # files of points where boats can be put in; with none, wherever a road meets the water
boat_kmh: 8  # for the travel times
