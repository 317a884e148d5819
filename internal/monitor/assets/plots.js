// Throughput and lag over time, and the console's chart.
const plots = new Map(); // by their element
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

function seconds(s) {
  const [size, unit] = s >= 7200 ? [3600, "h"] : s >= 120 ? [60, "min"] : s >= 1 || s === 0 ? [1, "s"] : [0.001, "ms"];
  return `${grouped.format(s / size)} ${unit}`;
}

// A canvas does not know the style sheet's variables, so an element resolves them.
function colour(element, name, share = 100) {
  element.style.color = `color-mix(in srgb, var(--${name}) ${share}%, transparent)`;
  return getComputedStyle(element).color;
}

function axes(element, x, y) {
  const common = { stroke: colour(element, "dim"), font: `11px ${getComputedStyle(element).fontFamily}`, ticks: { show: false }, gap: 4 };
  return [
    { ...common, size: 24, space: 80, grid: { show: false }, ...x },
    { ...common, size: 54, space: 28, grid: { stroke: colour(element, "line"), width: 1 }, ...y },
  ];
}

const line = (element, label, name) => ({ label, stroke: colour(element, name), fill: colour(element, name, 9), width: 1.5, points: { show: false } });

// overTime shows the newest values in the legend, unless the pointer is on others.
function overTime(element, least, word, wordTick, lines) {
  const { series, zone } = element.closest("[data-series]").dataset;
  const all = JSON.parse(series);
  const timeZone = zone === "Local" ? undefined : zone;
  const clock = (options) => new Intl.DateTimeFormat("en-GB", { timeZone, hour: "2-digit", minute: "2-digit", ...options });
  const [minutes, exact] = [clock(), clock({ second: "2-digit" })];
  const value = (plot, v, i) => word(v ?? plot.data[i]?.at(-1) ?? 0);
  return {
    data: [all.times, ...lines.map(([key]) => all[key])],
    options: () => ({
      height: 150,
      padding: [12, 12, 0, 0],
      cursor: { y: false, drag: { x: false }, sync: { key: "time" } },
      scales: {
        x: { range: (_, first, last) => [Math.min(first ?? Infinity, (last ?? Date.now() / 1000) - 120), last ?? Date.now() / 1000] },
        y: { range: (_, __, most) => [0, Math.max((most ?? 0) * 1.1, least)] },
      },
      axes: axes(
        element,
        { values: (_, ticks, __, ___, step) => ticks.map((t) => (step < 60 ? exact : minutes).format(t * 1000)) },
        { values: (_, ticks) => ticks.map(wordTick) },
      ),
      series: [{ value: (_, t) => (t ? exact.format(t * 1000) : "") }, ...lines.map(([key, name]) => ({ ...line(element, key, name), value }))],
    }),
  };
}

function chart(element) {
  const { axis, kind, x, labels, series, shown } = JSON.parse(element.dataset.chart);
  const bars = kind === "category";
  const label = (i, most) => (labels[i]?.length > most ? `${labels[i].slice(0, most - 1)}…` : (labels[i] ?? ""));
  const categories = {
    space: 70,
    incrs: [1, 2, 3, 5, 10, 20, 30],
    values: (_, ticks, __, space) => ticks.map((i) => label(i, Math.floor(space / 7))),
  };
  const times = {
    space: 120,
    values(_, ticks, __, ___, step) {
      const part = step >= 86400 ? [0, 10] : step >= 60 ? [0, 16] : step >= 1 ? [11, 19] : [11, 23];
      return ticks.map((t) => new Date(t * 1000).toISOString().replace("T", " ").slice(...part));
    },
  };
  // Columns seldom share a scale, so one is drawn at a time. The legend switches, and has the exact values of all.
  const showOnly = (plot, chosen, { show }) => {
    if (show) plot.series.forEach((other, i) => i > 0 && i !== chosen && other.show && plot.setSeries(i, { show: false }, false));
  };
  return {
    data: [x, ...series.map((one) => one.values)],
    options: () => ({
      height: 220,
      padding: [10, 24, 0, 0],
      tzDate: (t) => uPlot.tzDate(new Date(t * 1000), "Etc/UTC"),
      cursor: { y: false, drag: { x: !bars }, points: { show: !bars } },
      hooks: { setSeries: [showOnly] },
      scales: {
        x: { time: kind === "time", ...(bars && { range: [-0.5, x.length - 0.5] }) },
        y: bars ? { range: (_, least, most) => [Math.min(least * 1.05, 0), Math.max(most * 1.05, 0) || (least < 0 ? 0 : 1)] } : {},
      },
      axes: axes(element, { category: categories, time: times }[kind], { values: (_, ticks) => ticks.map((v) => compact.format(v)) }),
      series: [
        { label: axis, value: (_, __, ___, i) => label(i, 60) },
        ...series.map((one, i) => ({
          ...line(element, one.name, "accent"),
          ...(bars && { paths: uPlot.paths.bars({ size: [0.6, 56] }), fill: colour(element, "accent", 70), width: 0 }),
          show: i === shown,
          value: (_, __, ___, row) => one.texts[row] ?? "",
        })),
      ],
    }),
  };
}

const kinds = {
  chart,
  lag: (element) => overTime(element, 1, seconds, seconds, [["lag", "warn"]]),
  throughput(element) {
    const lines = [["staged", "accent"], ["transferred", "good"]].slice(element.closest("[data-staged]") ? 0 : 1);
    return overTime(element, 1, (v) => `${grouped.format(v)}/s`, (v) => compact.format(v), lines);
  },
};

export function drawPlots() {
  for (const [element, { plot }] of plots) {
    if (!element.isConnected) {
      plot.destroy();
      plots.delete(element);
    }
  }
  for (const element of document.querySelectorAll("[data-plot]")) {
    const { data, options } = kinds[element.dataset.plot](element);
    const look = `${element.clientWidth} ${colour(element, "dim")}`;
    const known = plots.get(element);
    if (known?.look === look) {
      known.plot.setData(data);
    } else if (element.clientWidth > 0) {
      known?.plot.destroy();
      plots.set(element, { look, plot: new uPlot({ width: element.clientWidth, ...options() }, data, element) });
    }
  }
}
