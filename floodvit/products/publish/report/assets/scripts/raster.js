// The satellite picture, and the themes that are painted over it: the classes, depth and so on.
import { block, unpack } from "./dom.js";
import { data, onGrid, PIXEL_TO_POINT, pixelOfPoint } from "./ground.js";

const LENGTH_BITS = 12;
const [DRY, OUTSIDE] = [0, 15];
const opaque = ([red, green, blue]) => (255 << 24) | (blue << 16) | (green << 8) | red;

/** A function from a pixel to its code. The codes stay as runs, so a whole state takes a few megabytes. */
function reader({ runs: packed, step }) {
  const runs = unpack(packed, Uint16Array);
  const [stops, rowStarts] = [new Uint32Array(runs.length), [0]];
  const [width, height] = data.size;
  for (let run = 0, stop = 0; run < runs.length; run++) {
    stop += runs[run] & ((1 << LENGTH_BITS) - 1);
    stops[run] = stop;
    if (stop === Math.ceil(width / step)) [stop, rowStarts[rowStarts.length]] = [0, run + 1];
  }
  return (column, row) => {
    if (column < 0 || row < 0 || column >= width || row >= height) return OUTSIDE;
    const [x, y] = [(column / step) | 0, (row / step) | 0];
    let low = rowStarts[y];
    for (let high = rowStarts[y + 1] - 1; low < high;) {
      const middle = (low + high) >> 1;
      if (stops[middle] > x) high = middle;
      else low = middle + 1;
    }
    return runs[low] >> LENGTH_BITS;
  };
}

export const themes = block("themes").map((theme) => ({ ...theme, codeAt: reader(theme) }));
export const themeNamed = (name) => themes.find((theme) => theme.name === name) ?? themes[0];

/** The legend's entry for the ground at a point, if it is on the grid. */
export function inkAt(theme, point) {
  const pixel = pixelOfPoint(point);
  return onGrid(pixel) ? theme.inks[theme.codeAt(...pixel)] : undefined;
}

/** A JPEG on the grid, which starts at the corner of a window and whose own pixels are `step` wide. */
export function pictureOf({ url, step, window = [0, 0] }) {
  const image = Object.assign(new Image(), { src: url });
  return { image, step, corner: window.slice(0, 2), ready: image.decode() };
}
export const backdrop = data.image && pictureOf(data.image);

export function paintPicture(pen, { image, step, corner }, strength) {
  pen.save();
  const { a, b, c, d, e, f } = PIXEL_TO_POINT;
  pen.transform(a, b, c, d, e, f);
  pen.globalAlpha = strength;
  pen.drawImage(image, ...corner, image.width * step, image.height * step);
  pen.restore();
}

/** For each code, its 8 x 8 tile of colours. Dry ground is left clear where a picture lies under it. */
function tilesOf(theme, shown, overPicture) {
  const tiles = new Int32Array(16 * 64).fill(opaque([255, 255, 255]), OUTSIDE * 64);
  for (const [code, { key, colour, pattern, accent }] of Object.entries(theme.inks)) {
    if (+code === DRY ? overPicture : !shown(key)) continue;
    tiles.fill(opaque(colour), code * 64, code * 64 + 64);
    for (const cell of pattern) tiles[code * 64 + cell] = opaque(accent);
  }
  return tiles;
}

/** It is painted afresh for each frame, so that its edges stay sharp. */
export function paintTheme(pen, frame, theme, shown, overPicture) {
  const { width, height } = pen.canvas;
  const [tiles, pixels] = [tilesOf(theme, shown, overPicture), new ImageData(width, height)];
  const [out, sharpness] = [new Int32Array(pixels.data.buffer), width / frame.width];
  const metres = frame.metres / sharpness;
  const pixelAt = (x, y) => pixelOfPoint([frame.corner[0] + (x + 0.5) * metres, frame.corner[1] + (y + 0.5) * metres]);
  const [across, down] = [0, 1].map((axis) => pixelAt(1, 0)[axis] - pixelAt(0, 0)[axis]);
  const [{ codeAt }, shift] = [theme, sharpness > 1.5 ? 1 : 0];
  for (let y = 0, at = 0; y < height; y++) {
    const [[column, row], line] = [pixelAt(0, y), ((y >> shift) & 7) * 8];
    for (let x = 0; x < width; x++) {
      out[at++] = tiles[codeAt(column + across * x, row + down * x) * 64 + line + ((x >> shift) & 7)];
    }
  }
  const layer = Object.assign(document.createElement("canvas"), { width, height });
  layer.getContext("2d").putImageData(pixels, 0, 0);
  pen.drawImage(layer, ...frame.corner, width * metres, height * metres);
}
