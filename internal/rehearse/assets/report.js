// Draws the four plots of a rehearsal.

/* global uPlot */

/**
 * @typedef {object} Plots
 * @property {number[]?} time
 * @property {number[]} present
 * @property {number[]} away
 * @property {number[]} admitted
 * @property {number[]} rate
 * @property {number[]} inside
 * @property {number} cap
 * @property {number} slowing
 * @property {number[][]} judged
 * @property {number[][]} others
 */

/** @type {(id: string) => HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Plots} */
const data = JSON.parse(element("data").textContent ?? "");
const [blue, amber, grey, red] = ["#2f62d9", "#c77700", "#98a1b3", "#b3261e"];
const height = 230;
const axis = { stroke: "#566074", font: "12px system-ui, sans-serif", labelFont: "12px system-ui, sans-serif", labelSize: 18, ticks: { show: false }, grid: { stroke: "#eef0f5", width: 1 } };

/** @type {(seconds: number) => string} */
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
/** @type {(label: string) => object} */
const timeAxis = (label) => ({
  ...axis, label, size: 30, incrs: [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600],
  values: (/** @type {any} */ _, /** @type {number[]} */ ticks) => ticks.map(clock),
});
/** @type {(label: string, stroke: string) => object} */
const area = (label, stroke) => ({ label, stroke, fill: `${stroke}1f`, width: 2, points: { show: false } });
/** @type {(label: string) => object} */
const limit = (label) => ({ label, stroke: red, width: 1.5, dash: [6, 5], points: { show: false }, spanGaps: true });
/** @type {(label: string, colour: string) => object} */
const dots = (label, colour) => ({ label, stroke: colour, fill: colour, paths: () => null, points: { show: true, size: 3, width: 0, fill: colour } });

/** @type {(id: string, options: object, columns: (number | null)[][]) => void} */
function draw(id, options, columns) {
  const parent = element(id);
  const fromZero = { range: (/** @type {any} */ _, /** @type {number} */ _min, /** @type {number} */ max) => [0, max * 1.08 || 1] };
  const plot = new uPlot({ width: parent.clientWidth, height, legend: { live: false }, scales: { x: { time: false }, y: fromZero }, ...options }, columns, parent);
  new ResizeObserver(() => plot.setSize({ width: parent.clientWidth, height })).observe(parent);
}

/**
 * Shades the time in which the shop was slow.
 * @param {any} plot
 */
function shadeSlowing(plot) {
  const { ctx, bbox } = plot;
  const left = Math.max(bbox.left, plot.valToPos(data.slowing, "x", true));
  const width = bbox.left + bbox.width - left;
  if (data.slowing && width > 0) {
    ctx.save();
    ctx.fillStyle = `${amber}14`;
    ctx.fillRect(left, bbox.top, width, bbox.height);
    Object.assign(ctx, { fillStyle: amber, font: `${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "left", textBaseline: "bottom" });
    ctx.fillText("slow shop", left, bbox.top - 2);
    ctx.restore();
  }
}

/** @type {(id: string, label: string, lines: [object, number[]][]) => void} */
function overTime(id, label, lines) {
  const options = { axes: [timeAxis("time"), { ...axis, label, size: 60 }], series: [{}, ...lines.map(([line]) => line)], hooks: { drawAxes: [shadeSlowing] } };
  draw(id, options, [data.time ?? [], ...lines.map(([, values]) => values ?? [])]);
}

overTime("line", "tickets", [[area("present", blue), data.present], [area("absent", amber), data.away]]);
overTime("admissions", "a second", [[area("admitted", blue), data.admitted], [limit("rate"), data.rate]]);
/** @type {[object, number[]][]} */
const cap = data.cap ? [[limit("max_active"), (data.time ?? []).map(() => data.cap)]] : [];
overTime("inside", "slots", [[area("inside", blue), data.inside], ...cap]);

const waits = [[0, null, null], ...data.others.map(([told, real]) => [told, real, null]), ...data.judged.map(([told, real]) => [told, null, real])]
  .sort((a, b) => Number(a[0]) - Number(b[0]));
draw("waits", {
  axes: [timeAxis("promised"), { ...timeAxis("actual"), size: 60 }],
  series: [{}, dots("not judged", grey), dots("judged", blue), limit("exact")],
  cursor: { points: { show: false } },
}, [0, 1, 2, 0].map((column) => waits.map((wait) => wait[column])));
