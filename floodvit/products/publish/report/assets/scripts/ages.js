// Ages are worked out when the page is read, so that a page which nobody has updated shows it.
import { all, counted, el } from "./dom.js";

const settings = document.documentElement.dataset;
const LOCAL = new Intl.DateTimeFormat("en-GB", { timeZone: settings.zone, dateStyle: "medium", timeStyle: "short" });
const hoursSince = (utc) => (Date.now() - Date.parse(utc)) / 36e5;

export const localTime = (utc) => LOCAL.format(new Date(utc));
export const dayAndTime = (utc) => localTime(utc).replace(/ \d{4}/, "");
export const isOld = (utc) => hoursSince(utc) > Number(settings.oldAfterH);

function ago(utc) {
  const hours = hoursSince(utc);
  if (hours < 1) return "under 1 h ago";
  return hours < 48 ? `${Math.floor(hours)} h ago` : `${counted(Math.floor(hours / 24), "day")} ago`;
}

function showAge(time) {
  time.textContent = ago(time.dateTime);
  time.classList.toggle("old", isOld(time.dateTime));
  return time;
}

export const age = (utc) => showAge(el("time", { class: "age", datetime: utc, title: localTime(utc) }));

export function startAges() {
  function showAges() {
    all("time.age").forEach(showAge);
    for (const note of all("[data-shown-after]")) note.hidden = !(hoursSince(settings[note.dataset.shownAfter]) > 0);
  }
  showAges();
  setInterval(showAges, 60000);
  // Unlike a refresh that the page's head asks for, a reload keeps the address, and so the view.
  if (settings.reloadS) setTimeout(() => location.reload(), 1000 * settings.reloadS);
}
