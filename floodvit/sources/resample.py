"""Resample a layer onto a strip of a map. Over a few kilometres any change of CRS is affine, and OpenCV applies that
several times as fast as GDAL's warper."""

from collections.abc import Callable
from itertools import product

import numpy as np
from rasterio.windows import Window

from floodvit.grid import Grid
from floodvit.sources.overlay import reproject_to_match, window_under

#: Within a block of this side, an affine transform is off by well under a metre.
_BLOCK_M = 4000
#: A strip is read in pieces of this many pixels across, since it lies aslant in a layer of another CRS.
_PIECE_PIXELS = 5120
#: A point on the edge between two cells is in the later one, as in GDAL. OpenCV would round it to the even one.
_TIE = 1e-3


def resample(
    read: Callable[[Window], np.ndarray], source: Grid, target: Grid, fill: np.generic, bilinear: bool = False
) -> np.ndarray:
    """One band on ``target``, of the type of ``fill``, which stands beyond the source.

    ``read`` gives a window of ``source``. A ``bilinear`` band is of floats, and takes the nearest value beside a NaN.
    """
    out = np.full(target.shape, fill)
    if source.offset_of(target):
        reproject_to_match(read, source, target, out)
        return out
    for left in range(0, target.width, _PIECE_PIXELS):
        piece = Window(left, 0, min(_PIECE_PIXELS, target.width - left), target.height)
        if window := window_under(source, target.crop(piece)):
            _warp(read(window), source.crop(window), target.crop(piece), out[piece.toslices()], fill, bilinear)
    return out


def _warp(values: np.ndarray, source: Grid, target: Grid, out: np.ndarray, fill: np.generic, bilinear: bool) -> None:
    import cv2

    side = max(1, round(_BLOCK_M / max(target.pixel_m)))
    # Where the blocks' corners lie in the values. OpenCV counts from a pixel's centre.
    rows, columns = (np.arange(0, length + side, side) + 0.5 for length in target.shape)
    corners = np.stack(source.position(*target.lonlat(*np.meshgrid(columns, rows))), axis=-1) - (0.5 - _TIE)
    for row, column in product(range(len(rows) - 1), range(len(columns) - 1)):
        block = out[row * side : (row + 1) * side, column * side : (column + 1) * side]
        four = corners[row : row + 2, column : column + 2].reshape(4, 2)
        left, top = np.clip(four.min(axis=0) - 1, 0, None).astype(int)
        right, bottom = np.clip(four.max(axis=0) + 3, 0, None).astype(int)
        if not (part := values[top:bottom, left:right]).size:
            continue
        matrix = np.column_stack([*(four[1:3] - four[0]) / side, four[0] - (left, top)])
        for method in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)[not bilinear :]:
            flags = method | cv2.WARP_INVERSE_MAP
            warped = cv2.warpAffine(part, matrix, block.shape[::-1], flags=flags, borderValue=float(fill.item()))
            np.copyto(block, warped, where=np.isnan(block) if bilinear else True)
            if not (bilinear and np.isnan(block).any()):
                break
