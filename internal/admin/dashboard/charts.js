// Draws a room's or a limit's history.

/* global uPlot */

import { get } from "./api.js";
import { h } from "./dom.js";
import { clock, short } from "./format.js";
import { live, refresh } from "./live.js";
import { card } from "./parts.js";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {(bin: Sample[]) => number | null} value
 * @property {import("./format.js").Format} format
 * @property {"accent" | "good" | "warn" | "bad" | "soft"} colour
 * @property {boolean} [dashed] for a target, as against what happened
 * @property {boolean} [right] on an axis of its own
 */

/** @type {Record<string, number>} */
const spans = { "5 minutes": 300, "15 minutes": 900, "1 hour": 3600, "6 hours": 21_600, "24 hours": 86_400 };
const longestBySecond = 900;
const points = 100;
const height = 170;
let span = 300;

/** @type {(bin: Sample[], value: (sample: Sample) => number) => number} */
const sum = (bin, value) => bin.reduce((total, sample) => total + value(sample), 0);

/** @type {(key: string) => Line["value"]} */
export const level = (key) => (bin) => bin[bin.length - 1][key];

/** @type {(key: string) => Line["value"]} */
export const peak = (key) => (bin) => Math.max(...bin.map((s) => s[`peak_${key}`]));

/** @type {(key: string) => Line["value"]} */
export const rate = (key) => (bin) => sum(bin, (s) => s[key]) / (sum(bin, (s) => s.seconds) || 1);

/** @type {(key: string, weight: string) => Line["value"]} */
export const mean = (key, weight) => (bin) => {
  const known = bin.filter((s) => s[key] != null);
  return known.length ? sum(known, (s) => s[key] * (s[weight] || 1)) / sum(known, (s) => s[weight] || 1) : null;
};

/**
 * A canvas knows no CSS variables, so this asks what one comes to in the present colour scheme.
 * @param {string} name
 * @returns {string}
 */
function colour(name) {
  const probe = document.body.appendChild(h("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

/** @type {(element: HTMLElement, lines: Line[]) => any} */
function plot(element, lines) {
  const axis = { stroke: colour("soft"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: colour("line"), width: 1 } };
  /** @type {(line: Line) => object} */
  const side = (line) => ({
    ...axis,
    size: 50,
    // A count of people has no halves.
    values: (/** @type {any} */ _, /** @type {number[]} */ ticks) => ticks.map((tick) => (line.format === short && tick % 1 ? "" : line.format(tick))),
  });
  const fromZero = { range: (/** @type {any} */ _, /** @type {number} */ _min, /** @type {number} */ max) => [0, max > 0 ? max * 1.15 : 1] };
  const second = lines.find((line) => line.right);
  const series = lines.map((line, i) => ({
    label: line.label,
    scale: line.right ? "right" : "y",
    stroke: colour(line.colour),
    fill: i === 0 ? colour(line.colour).replace("rgb", "rgba").replace(")", ", 0.1)") : undefined,
    width: line.dashed ? 1.25 : 1.75,
    dash: line.dashed ? [5, 4] : undefined,
    points: { show: false, size: 4, filter: loners },
    // Away from the cursor, the legend shows the latest value.
    value: (/** @type {any} */ u, /** @type {number} */ value, /** @type {number} */ n, /** @type {number?} */ at) =>
      line.format(at == null ? u.data[n]?.at(-1) : value),
  }));
  const options = {
    width: element.clientWidth,
    height,
    padding: [10, second ? 0 : 14, 0, 0],
    legend: { markers: { dash: (/** @type {any} */ _, /** @type {number} */ n) => (lines[n - 1].dashed ? "dashed" : "solid") } },
    cursor: { y: false, drag: { x: false }, sync: { key: "page" } },
    scales: { y: fromZero, right: fromZero },
    axes: [{ ...axis, size: 26, space: 70, grid: { show: false }, incrs: [60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200], values: "{HH}:{mm}" }, side(lines[0])],
    series: [{ label: "Time", class: "time", value: (/** @type {any} */ _, /** @type {number?} */ time) => (time == null ? "" : clock(time)) }, ...series],
  };
  if (second) options.axes.push({ ...side(second), scale: "right", side: 1, stroke: colour(second.colour), grid: { show: false } });
  return new uPlot(options, [], element);
}

/**
 * Picks the values that have no neighbour, and so no line to show them.
 * @type {(u: any, series: number) => number[]}
 */
function loners(u, series) {
  /** @type {(number | null)[]} */
  const values = u.data[series];
  return values.flatMap((value, i) => (value != null && values[i - 1] == null && values[i + 1] == null ? [i] : []));
}

/**
 * Gathers samples into equal bins that end by now. The last is left out until it is full, or rates would flicker.
 * @type {(samples: Sample[], now: number, step: number) => [times: number[], bins: Sample[][]]}
 */
function gather(samples, now, step) {
  const width = step * Math.ceil(span / points / step);
  const count = Math.ceil(span / width);
  const start = Math.floor((now - 1) / width) * width - count * width;
  /** @type {Sample[][]} */
  const bins = Array.from({ length: count }, () => []);
  for (const sample of samples) bins[Math.floor((Date.parse(sample.time) / 1000 - start) / width)]?.push(sample);
  return [bins.map((_, i) => start + (i + 1) * width), bins];
}

/**
 * @param {string} path of the room or the limit
 * @param {Record<string, Line[]>} charts by title
 * @param {...import("./dom.js").Child} tools to show beside the choice of span
 * @returns {HTMLElement}
 */
export function chartPanel(path, charts, ...tools) {
  const panes = Object.entries(charts).map(([title, lines]) => ({ title, lines, element: h("div.plot"), plot: /** @type {any} */ (null) }));
  /** @type {{span: number, at: number, samples: Sample[]} | undefined} */
  let held;

  const choose = (/** @type {Event} */ event) => {
    span = spans[/** @type {HTMLSelectElement} */ (event.target).value];
    refresh();
  };
  const choices = Object.keys(spans).map((label) => h("option", { value: label, selected: spans[label] === span }, `Last ${label}`));
  const element = h("div.stack", {},
    h("div.row.apart", {}, h("select", { "aria-label": "Span of the charts", change: choose }, ...choices), ...tools),
    h("div.charts", {}, ...panes.map((pane) => card(pane.title, pane.element))));

  const erase = () => panes.forEach((pane) => (pane.plot = pane.plot?.destroy()));
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  scheme.addEventListener("change", erase);
  const fit = () => panes.forEach((pane) => pane.plot?.setSize({ width: pane.element.clientWidth, height }));
  const resizing = new ResizeObserver(() => requestAnimationFrame(fit)); // fitting can change the observed height
  resizing.observe(element);

  async function read() {
    const [asked, step] = [span, span > longestBySecond ? 60 : 1];
    const known = held?.span === asked ? held : undefined;
    // After the first call only the latest samples are fetched, with enough overlap to complete the unfinished ones.
    const missing = known ? Math.min(asked, Math.ceil((performance.now() - known.at) / 1000) + step + 5) : asked;
    const at = performance.now();
    /** @type {{now: string, samples: Sample[]}} */
    const history = await get(`${path}/history`, { span: `${missing}s`, step: `${step}s` });
    const now = Date.parse(history.now) / 1000;
    const [from, to] = [(now - asked - step) * 1000, history.samples.length ? Date.parse(history.samples[0].time) : Infinity];
    const earlier = known?.samples.filter((s) => Date.parse(s.time) >= from && Date.parse(s.time) < to) ?? [];
    return { span: asked, at, now, step, samples: [...earlier, ...history.samples] };
  }

  /** @type {(history: Awaited<ReturnType<typeof read>>) => void} */
  function draw({ now, step, ...history }) {
    held = history;
    const [times, bins] = gather(held.samples, now, step);
    for (const pane of panes) {
      pane.plot ??= plot(pane.element, pane.lines);
      pane.plot.setData([times, ...pane.lines.map((line) => bins.map((bin) => (bin.length ? line.value(bin) : null)))]);
    }
  }

  return live(element, read, draw, () => (erase(), resizing.disconnect(), scheme.removeEventListener("change", erase)));
}
