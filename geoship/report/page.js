"use strict";
const byId = (id) => document.getElementById(id);
const { title, made, kinds, scenes, ships, most_pictures } = JSON.parse(byId("data").textContent);
const PAGE = 96;
const SIDE_BY_SIDE = 9;
const LENGTHS = [0, 25, 50, 100, 150, 200, 300];
const FLAGS = { at_edge: "at the edge", in_cloud: "in cloud", inland: "inland" };
const STATUS = { matched: "Matched", no_ais: "None, though others were heard nearby", no_coverage: "No coverage" };
const chosen = { scene: null, kind: null, length: null };
let listed = [];

// Strings become text nodes here, so nothing from the data is ever read as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const put = (id, ...children) => (byId(id).replaceChildren(), fill(byId(id), {}, children));

const number = (value, digits = 0) => value?.toLocaleString("en", { maximumFractionDigits: digits });
const unit = (value, name, digits) => value != null && `${number(value, digits)}${name}`;
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const when = (time) => time && `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
const tint = (kind) => `--kind: ${kinds[kind].colour}`;
const isUnseen = (ship) => ship.kind === kinds.length - 1;
const counts = (ship) => !isUnseen(ship) && ship.review !== "not_ship";
const lengthClass = (ship) => LENGTHS.findLastIndex((low) => ship.length_m >= low);
const facts = (pairs) =>
  Object.entries(pairs).map(([name, value]) => value && html("div", {}, html("dt", {}, name), html("dd", {}, `${value}`)));

function toggle(filter, value, attributes, ...children) {
  const onclick = () => {
    chosen[filter] = chosen[filter] === value ? null : value;
    refresh();
    byId(`${filter}-${value}`)?.focus({ preventScroll: true });
  };
  const state = { id: `${filter}-${value}`, "aria-pressed": chosen[filter] === value, onclick };
  return html("button", { ...attributes, ...state }, ...children);
}

function picture(ship) {
  const mark = isUnseen(ship) ? svg("circle", { cx: 50, cy: 50, r: 28 }) : svg("path", { d: ship.outline ?? "" });
  const parts = ship.picture
    ? [svg("image", { href: ship.picture, width: 100, height: 100 }), mark]
    : [svg("text", { x: 50, y: 52 }, "no picture")];
  return svg("svg", { class: "picture", viewBox: "0 0 100 100", "aria-hidden": true }, parts);
}

function card(ship) {
  const kind = kinds[ship.kind];
  const doubt = Object.keys(FLAGS).filter((flag) => ship[flag]).map((flag) => FLAGS[flag]).join(", ");
  const plain = kind.label.startsWith("Score") ? ship.label : kind.label === "Doubtful" ? doubt : kind.label;
  return html(
    "button",
    { class: kind.muted ? "card muted" : "card", style: tint(ship.kind), onclick: () => showDetail(ship) },
    picture(ship),
    html("p", {}, html("b", {}, unit(ship.length_m, " m") || "? m"), html("small", {}, isUnseen(ship) ? "not detected" : ship.score?.toFixed(2))),
    html("small", {}, ship.vessel_name || (ship.mmsi ? `MMSI ${ship.mmsi}` : plain) || "ship"),
  );
}

function showDetail(ship) {
  const flags = (value) => Object.keys(FLAGS).filter((flag) => ship[flag] === value).map((flag) => FLAGS[flag]).join(", ");
  const rows = facts({
    Class: ship.label,
    Score: ship.score?.toFixed(2),
    Length: unit(ship.length_m, " m"),
    Beam: unit(ship.beam_m, " m"),
    Axis: unit(ship.axis_deg, "° from north"),
    Speed: unit(ship.speed_kn, " knots", 1),
    "Lat, lon": ship.lat != null && `${ship.lat.toFixed(5)}, ${ship.lon?.toFixed(5)}`,
    Time: when(ship.acquired),
    AIS: isUnseen(ship) ? `Not detected; heard ${number(ship.ais_gap_s)} s from the acquisition` : STATUS[ship.ais_status],
    MMSI: ship.mmsi,
    "From its track": unit(ship.ais_distance_m, " m"),
    Doubts: flags(1),
    "Not checked": !isUnseen(ship) && flags(undefined),
    Review: ship.review?.replace("_", " a "),
    Note: ship.note,
    Scene: ship.scene,
    Id: ship.ship_id,
    Picture: unit(ship.across_m, " m across"),
  });
  const heading = html("h2", {}, ship.vessel_name || kinds[ship.kind].label.replace(/^Score.*/, "Ship"));
  const close = html("button", { class: "chip" }, "Close");
  const dialog = put("detail", picture(ship), html("form", { method: "dialog" }, close, heading, html("dl", { class: "facts" }, rows)));
  dialog.style = tint(ship.kind);
  dialog.onkeydown = ({ key }) => {
    const next = listed[listed.indexOf(ship) + { ArrowLeft: -1, ArrowRight: 1 }[key]];
    if (next) showDetail(next);
  };
  if (!dialog.open) dialog.showModal();
  close.focus();
}

function overview({ scene, view, remark, error }) {
  const caption = scenes.length > 1 && html("figcaption", {}, scene);
  if (!view) return html("figure", {}, html("p", {}, remark ?? error ?? "No part of it was searched."), caption);
  const marks = listed.filter((ship) => ship.scene === scene && ship.at);
  const [width, height] = view.size;
  const crowded = marks.length > 500;
  const r = Math.max(width, height) / (crowded ? 220 : 85);
  const mark = (ship) =>
    svg("circle", { cx: ship.at[0], cy: ship.at[1], r, style: tint(ship.kind), onclick: () => showDetail(ship) });
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": scene },
    svg("image", { href: view.picture, width, height, preserveAspectRatio: "none" }),
    svg("path", { d: view.searched }),
    svg("g", { class: crowded ? "" : "shadowed" }, marks.map(mark)),
  );
  return html("figure", {}, drawing, caption);
}

function showScenes() {
  const shown = chosen.scene === null ? scenes.slice(0, SIDE_BY_SIDE) : [scenes[chosen.scene]];
  put("overview", shown.map(overview)).style = `--columns: ${Math.ceil(Math.sqrt(shown.length))}`;
  const scene = shown[0] ?? {};
  const settings = JSON.parse(scene.settings ?? "{}");
  put("searched", facts({
    Scene: scene.scene,
    Problem: scene.error ?? (scene.status !== "done" && scene.status),
    Acquired: when(scene.acquired) ?? "unknown",
    Area: scene.area_km2 != null && `${number(scene.area_km2, 1)} km²${settings.aoi ? ", in an area of interest" : ""}`,
    Sensor: [scene.sensor, unit(scene.gsd_m, " m pixels", 2)].filter(Boolean).join(", "),
    Bands: scene.bands,
    Scaling: scene.scaling,
    Model: scene.model && `${scene.model}${scene.weights_hash ? ` (${scene.weights_hash.slice(0, 12)})` : ""}`,
    "Lowest score": settings.min_score,
    Search: "thorough" in settings && (settings.thorough ? "thorough" : "standard"),
    geoship: scene.geoship_version,
  }));
}

function showLengths(rows) {
  const totals = LENGTHS.map((_, index) => rows.filter((ship) => lengthClass(ship) === index).length);
  put("lengths", LENGTHS.map((low, index) => {
    const bar = html("i", { style: `height: ${(76 * totals[index]) / Math.max(...totals, 1)}px` });
    const range = index + 1 < LENGTHS.length ? `${low}–${LENGTHS[index + 1]}` : `${low}+`;
    return toggle("length", index, {}, number(totals[index]), bar, html("small", {}, range));
  }));
}

function showKinds(rows) {
  put("kinds", kinds.map(({ label }, kind) => {
    const total = rows.filter((ship) => ship.kind === kind).length;
    const shown = total || chosen.kind === kind;
    return shown && toggle("kind", kind, { class: "chip", style: tint(kind) }, `${label} `, html("small", {}, number(total)));
  }));
}

function showMore() {
  const start = byId("gallery").childElementCount;
  byId("gallery").append(...listed.slice(start, start + PAGE).map(card));
  byId("more").hidden = start + PAGE >= listed.length;
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const text = (ship) => [ship.vessel_name, ship.mmsi, ship.scene, ship.note, ship.label, ship.ship_id].join(" ").toLowerCase();
  const found = ships.filter(
    (ship) => (chosen.scene === null || ship.scene === scenes[chosen.scene].scene) && words.every((word) => text(ship).includes(word)),
  );
  const ofKind = (ship) => chosen.kind === null || ship.kind === chosen.kind;
  const ofLength = (ship) => chosen.length === null || ((counts(ship) || chosen.kind !== null) && lengthClass(ship) === chosen.length);
  const [sign, key] = [byId("sort").value[0] === "+" ? 1 : -1, byId("sort").value.slice(1)];
  // Ships come before what was rejected or not seen, and unknown values last.
  listed = found.filter((ship) => ofKind(ship) && ofLength(ship)).sort(
    (a, b) => counts(b) - counts(a) || (a[key] == null) - (b[key] == null) || sign * ((a[key] > b[key]) - (a[key] < b[key])),
  );
  showLengths(found.filter((ship) => (chosen.kind === null ? counts(ship) : ofKind(ship))));
  showKinds(found.filter(ofLength));
  showScenes();
  [...byId("scenes").children].forEach((tab, index) => tab.setAttribute("aria-pressed", chosen.scene === (index ? index - 1 : null)));
  const limit = ships.length > most_pictures ? ` Pictures are kept for ${number(most_pictures)}: those without AIS, then the surest.` : "";
  put("count", ships.length ? `Showing ${number(listed.length)} of ${number(ships.length)}.${limit}` : "No ships were found.");
  put("gallery");
  showMore();
}

function showHeader() {
  document.title = `${title}: ship report`;
  const times = scenes.map((scene) => scene.acquired).filter(Boolean).sort();
  const broken = scenes.filter((scene) => scene.status !== "done").length;
  const span = [...new Set([times[0], times.at(-1)].map(when))].filter(Boolean).join(" to ");
  put("title", title);
  put("subtitle", [plural(scenes.length, "scene"), span, broken && `${number(broken)} not fully read`].filter(Boolean).join(" · "));
  put("made", `Made by ${made}. A detection is a model's judgement until someone has reviewed it.`);
  const figure = (label, total, style) => html("div", { style }, html("dt", {}, label), html("dd", {}, number(total)));
  const headlines = kinds.map(({ label }, kind) => {
    const total = ships.filter((ship) => ship.kind === kind).length;
    return total && !label.startsWith("Score") && figure(label, total, tint(kind));
  });
  const uncovered = ships.filter((ship) => ship.ais_status === "no_coverage").length;
  put("totals", figure("Ships", ships.filter(counts).length, ""), headlines, uncovered && figure("No AIS coverage", uncovered, ""));
}

function showTabs() {
  const totals = new Map();
  for (const ship of ships.filter(counts)) totals.set(ship.scene, (totals.get(ship.scene) ?? 0) + 1);
  const tab = (index, { scene, view, status }, total) =>
    html(
      "button",
      { class: status === "done" ? "" : "failed", title: scene, onclick: () => ((chosen.scene = index), refresh()) },
      view && html("img", { src: view.picture, alt: "", loading: "lazy" }),
      html("span", {}, html("b", {}, scene), html("small", {}, status === "failed" ? "failed" : plural(total, "ship"), status === "partial" && ", partly read")),
    );
  const all = tab(null, { scene: "All scenes", status: "done" }, ships.filter(counts).length);
  put("scenes", all, scenes.map((scene, index) => tab(index, scene, totals.get(scene.scene) ?? 0))).hidden = scenes.length < 2;
}

showHeader();
showTabs();
refresh();
byId("search").oninput = byId("sort").onchange = refresh;
byId("more").onclick = showMore;
byId("detail").addEventListener("click", ({ target }) => target === byId("detail") && target.close());
new IntersectionObserver(([end]) => end.isIntersecting && showMore(), { rootMargin: "600px" }).observe(byId("more"));
