// The full tables, which sort by any column and keep to the chosen district.
import { age } from "./ages.js";
import { siteButton } from "./card.js";
import { all, byId, el } from "./dom.js";
import { pager } from "./lists.js";
import { cellOf, statusOf, tables, within } from "./sites.js";
import { onChange, state } from "./state.js";

const COLLATOR = new Intl.Collator(undefined, { numeric: true });

/** `data-heading` names the cell on a phone, where a row is a small card. */
function cell(site, column) {
  const { key, heading, kind, measure } = column;
  if (key === "name")
    return el("th", { scope: "row" }, siteButton(site), " ", el("small", {}, el("bdi", {}, site.within)));
  const special = { access: statusOf(site), seen_utc: site.seen_utc && age(site.seen_utc) };
  const content = key in special ? special[key] : (measure || site[key] !== null) && cellOf(site, column);
  return el("td", { class: site[key] === null ? `${kind} unknown` : kind, "data-heading": heading }, content);
}

/** What is not known comes last, whichever way the rest goes. */
function sorted(sites, key, way) {
  const compare = (a, b) => (typeof a === "number" ? a - b : COLLATOR.compare(a, b));
  const known = sites.filter((site) => site[key] != null).sort((a, b) => way * compare(a[key], b[key]));
  return [...known, ...sites.filter((site) => site[key] == null)];
}

function startTable(table) {
  const [section, columns] = [byId(`table-${table.key}`), table.columns.filter((column) => column.listed)];
  const row = (site) =>
    el(
      "tr",
      {},
      columns.map((column) => cell(site, column)),
    );
  const show = pager(
    section.querySelector("tbody"),
    section.querySelector(".more"),
    // Units that were not seen come last, and have nothing to read.
    table.key === "places" ? 15 : Math.min(40, Math.max(10, table.sites.filter((site) => site.observed_pct).length)),
    row,
  );
  const heads = all("thead th", section);
  let order;
  function update() {
    const sites = within(state.district, table.sites);
    show(order ? sorted(sites, order.column.key === "boat" ? "route_km" : order.column.key, order.way) : sites);
  }
  heads.forEach((head, n) => {
    head.querySelector("button").addEventListener("click", () => {
      const column = columns[n];
      order = { column, way: order?.column === column ? -order.way : column.measure ? -1 : 1 };
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", order.way > 0 ? "ascending" : "descending");
      update();
    });
  });
  onChange((changes) => "district" in changes && update());
}

export const startTables = () => tables.forEach(startTable);
