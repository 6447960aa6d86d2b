"""From a scene to a flood map: probabilities, classes and polygons."""
