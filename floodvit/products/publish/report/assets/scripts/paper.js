// The briefing that is printed: a map whose numbers match a list of every site that is in water or cut off.
import { dayAndTime } from "./ages.js";
import { all, byId, counted, degrees, el } from "./dom.js";
import { blank, drawMap } from "./drawing.js";
import { boxAround, frameOf, WHOLE_MAP } from "./ground.js";
import { Labels, numbered } from "./labels.js";
import { aged, cellOf, districts, leading, levels, needsHelp, statusOf, within } from "./sites.js";
import { state } from "./state.js";

/** A map's size in CSS pixels, how many numbers one takes, and how many closer maps a briefing may have. */
const [WIDTH, TALLEST, PER_MAP, MOST_MAPS] = [708, 400, 50, 24];

function scaleBar({ metres }) {
  const decade = 10 ** Math.floor(Math.log10(120 * metres));
  const length = [5, 2, 1].map((times) => times * decade).find((one) => one <= 120 * metres);
  const bar = el("span", { class: "scale" }, length < 1000 ? `${length} m` : `${length / 1000} km`);
  bar.style.width = `${(100 * length) / metres / WIDTH}%`;
  return bar;
}

/** Returns the map, and those of the sites that are numbered on it. */
function paperMap(box, sites) {
  const tall = (WIDTH * (box[3] - box[1])) / (box[2] - box[0]);
  const frame = frameOf(box, WIDTH, Math.round(sites.length > 20 ? TALLEST : Math.max(260, Math.min(TALLEST, tall))));
  const labels = new Labels(blank(frame, 2), frame);
  drawMap(labels.pen, frame, sites, sites);
  labels.taken.push([0, frame.height - 24, 130, frame.height]);
  for (const { point } of sites) labels.spare(point);
  labels.addSome(sites, sites.length > 20 ? 0 : 10, numbered, { kind: "rank", reach: 23 });
  labels.addSome(sites, sites.length, (site) => `${site.rank}`, { kind: "rank", reach: 200 });
  const found = labels.placed.map(({ site }) => site);
  for (const level of levels)
    labels.addSome(level.sites, level === levels[0] ? 35 : 8, (unit) => unit.name, { kind: "unit" });
  const plate = labels.plate();
  plate.append(scaleBar(frame));
  return [plate, found];
}

/** Neighbours, in groups that each fit on one map. */
function groups(sites) {
  if (sites.length <= PER_MAP) return [sites];
  const box = boxAround(sites.map(({ point }) => point));
  const axis = (box[2] - box[0]) / WIDTH > (box[3] - box[1]) / TALLEST ? 0 : 1;
  const along = [...sites].sort((a, b) => a.point[axis] - b.point[axis]);
  return [along.slice(0, sites.length >> 1), along.slice(sites.length >> 1)].flatMap(groups);
}

/** `under` gives a site's second line, if it has one. Each site is a body of its own, so that no sheet splits it. */
function paperTable(title, columns, sites, under = () => null) {
  const cells = (tag, content) => columns.map((column) => el(tag, { class: column[2] ?? "text" }, content(column)));
  function body(site) {
    const second =
      under(site) && el("tr", { class: "under" }, el("td", {}), el("td", { colspan: columns.length - 1 }, under(site)));
    return el(
      "tbody",
      {},
      el(
        "tr",
        {},
        cells("td", ([, value]) => value(site)),
      ),
      second,
    );
  }
  const head = el(
    "thead",
    {},
    el(
      "tr",
      {},
      cells("th", ([heading]) => heading),
    ),
  );
  return [el("h2", {}, title), el("table", { class: "briefing" }, head, sites.map(body))];
}

const printedFigures = (table) =>
  table.columns
    .filter(({ printed }) => printed)
    .map((column) => [column.heading, (site) => cellOf(site, column), `${column.kind} brief`]);
const nameAndUnits = (site) => [
  el("b", {}, el("bdi", {}, site.name)),
  " ",
  el("small", {}, el("bdi", {}, site.within)),
];

function siteTable(sites, mapOf) {
  const journey = (site) =>
    site.launch
      ? `By boat: ${site.boat}. Launch: ${site.launch} (${site.launch_at}). Landing: ${site.landing_at}.`
      : site.boat;
  const columns = [
    ["Rank", (site) => site.rank, "number"],
    mapOf && ["Map", mapOf],
    ["Name", nameAndUnits],
    ["Status", statusOf],
    ...printedFigures(leading).slice(0, 2),
    ["Latitude, longitude", (site) => degrees([site.longitude, site.latitude]), "coordinates"],
    aged && ["Seen", (site) => site.seen_utc && dayAndTime(site.seen_utc), "brief"],
  ];
  const where = state.district ? ` in ${state.district.name}` : "";
  return paperTable(
    `${counted(sites.length, leading.noun)} in water or possibly cut off${where}`,
    columns.filter(Boolean),
    sites,
    journey,
  );
}

function legend() {
  const copy = byId("legend").cloneNode(true);
  copy.removeAttribute("id");
  for (const input of all("input", copy)) (input.checked ? input : input.parentElement).remove();
  for (const entry of all(".unknown, .no_cut_seen, .image", copy)) entry.parentElement.remove();
  return copy;
}

/** A unit that the table leaves out must not be taken for a dry one. */
function notSeen(units) {
  const names = units.slice(0, 40).flatMap((unit, n) => [n > 0 && ", ", el("bdi", {}, unit.name)]);
  return ["Not seen, and so unknown: ", names, units.length > 40 && ` and ${units.length - 40} more`, "."];
}

function briefing() {
  const { district } = state;
  const listed = within(district, leading?.sites ?? []);
  const sites = listed.filter((site) => needsHelp(site) && site.point);
  const crowded = sites.length > PER_MAP;
  const box = district?.rings ? boxAround(district.rings.flat(), 0.03) : WHOLE_MAP;
  const [overview, onOverview] = paperMap(box, sites.slice(0, crowded ? 20 : PER_MAP));
  const closer = (crowded ? groups(sites.slice(0, PER_MAP * MOST_MAPS)) : []).map((group) => {
    const ranked = group.sort((a, b) => a.rank - b.rank);
    return paperMap(
      boxAround(
        group.map(({ point }) => point),
        0.12,
        2000,
      ),
      ranked,
    );
  });
  const letter = (n) => String.fromCharCode(65 + n);
  const mapOf = new Map(closer.flatMap(([, found], n) => found.map((site) => [site, letter(n)])));
  const missing = sites.length - new Set([...onOverview, ...mapOf.keys()]).size;
  const unknown = listed.filter((site) => site.point && site.access === "unknown").length;
  const units = within(district, districts).filter((unit) => unit[levels[0].amount]);
  const unseen = within(district, districts).filter((unit) => !unit.observed_pct && !units.includes(unit));
  const notes = [
    crowded && `The closer maps that follow the list number them. `,
    missing > 0 &&
      `The maps have no room to number ${counted(missing, "of the least urgent", "of the least urgent")}: choose a district before printing. `,
    unknown > 0 && `${counted(unknown, "other was", "others were")} not seen well enough to judge. `,
    leading?.left_out,
  ];
  return [
    district && el("h2", {}, `The map and lists are of ${district.name} alone. The totals above are not.`),
    overview,
    legend(),
    sites.length > 0 && siteTable(sites, crowded && ((site) => mapOf.get(site))),
    el("p", { class: "note" }, notes),
    units.length > 0 && paperTable(levels[0].title, [["Name", nameAndUnits], ...printedFigures(levels[0])], units),
    unseen.length > 0 && el("p", { class: "note" }, ...notSeen(unseen)),
    closer.map(([plate], n) => el("section", {}, el("h2", {}, `Map ${letter(n)}`), plate)),
  ];
}

export function startPaper() {
  addEventListener("beforeprint", () => byId("paper").replaceChildren(el("div", {}, ...briefing())));
  addEventListener("afterprint", () => byId("paper").replaceChildren());
  byId("print").addEventListener("click", () => print());
}
