// The plan from above: a switch for the quantity and the storey, and the numbers under the pointer.

const COLOURS = { ink: "#22262b", station: "#e3242b", existing: "#1f6fd0", weak: "#ff8c1a", shut: "#b9b5ad", open: "#dfe2e8" };
const UNCOVERED = { showscale: false, cmin: 0, cmax: 1, colorscale: [[0, "#d9efe7"], [1, "#7a1fa2"]] };

const HALO = ["1px 1px", "-1px 1px", "1px -1px", "-1px -1px"].map((offset) => `${offset} 1px white`).join();
const LABELLED = ["stations", "existing", "patches", "uncovered", "weakest"]; // the first choose first

const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const fixed = (value, digits = 1) => value.toLocaleString("en", { maximumFractionDigits: digits });

function rowsOf(storey, values) {
  const width = storey.x.length;
  return Array.from(storey.y, (_, row) => values.subarray(row * width, (row + 1) * width));
}

function spotWords(plan, storey, row, column) {
  const at = row * storey.x.length + column;
  const [rate, sinr, server, margin] = ["rate", "sinr", "server", "margin"].map((q) => storey.maps[q][at]);
  const place = `At ${fixed(storey.x[column])}, ${fixed(storey.y[row])} m: `;
  if (Number.isNaN(storey.traced[at])) return `${place}outside the plan.`;
  if (!storey.traced[at]) return `${place}inside a building, and not traced.`;
  if (Number.isNaN(rate)) return `${place}not covered, and no usable signal.`;
  return (
    `${place}${margin >= 0 ? "covered" : "not covered"}. ${fixed(rate, rate < 100 ? 1 : 0)} Mbit/s from ` +
    `${plan.servers[server - 1]}, at an SINR of ${fixed(sinr)} dB and a margin of ${fixed(margin)} dB.`
  );
}

function marks(points, marker, more = {}) {
  return { type: "scatter", mode: "markers", ...points, marker, hoverinfo: "none", ...more };
}

// Give each label the corner of its point that is least in the way, on a plan of so many pixels a metre.
function placeLabels(storey, scale) {
  const corners = { "top right": [1, 1], "top left": [-1, 1], "bottom right": [1, -1], "bottom left": [-1, -1] };
  const at = (points, n) => ({ x: scale * points.x[n], y: scale * points.y[n], width: 12, height: 12 });
  const shared = (a, b, axis, side) => Math.max(0, (a[side] + b[side]) / 2 - Math.abs(a[axis] - b[axis]));
  const groups = LABELLED.map((name) => storey[name]);
  const taken = groups.flatMap((points) => points.text.flatMap((text, n) => (text ? [at(points, n)] : [])));
  const crowding = (box) => taken.reduce((sum, other) => sum + shared(box, other, "x", "width") * shared(box, other, "y", "height"), 0);
  for (const points of groups) {
    points.textposition = points.text.map((text, n) => {
      if (!text) return "top right";
      const [{ x, y }, width] = [at(points, n), 7 * text.length];
      const boxes = Object.entries(corners).map(([name, [right, up]]) => ({ name, x: x + right * (6 + width / 2), y: y + up * 13, width, height: 14 }));
      taken.push(boxes.reduce((best, box) => (crowding(box) < crowding(best) ? box : best)));
      return taken.at(-1).name;
    });
  }
}

function tracesOf(plan, storey, shown, withCandidates) {
  const grid = (values, more) => ({ type: "heatmap", x: storey.x, y: storey.y, z: rowsOf(storey, values), hoverinfo: "none", ...more });
  const uncovered = storey.traced.map((traced, at) => (traced !== 1 ? NaN : +!(storey.maps.margin[at] >= 0)));
  const rim = { color: "white", width: 1 };
  const label = { mode: "markers+text", textfont: { color: COLOURS.ink, weight: 700, shadow: HALO } };
  const traces = [
    grid(storey.traced, { showscale: false, zmin: 0, zmax: 1, colorscale: [[0, COLOURS.shut], [1, COLOURS.open]] }),
    grid(storey.maps[shown] ?? uncovered, { coloraxis: "coloraxis", hoverinfo: "skip" }),
    { type: "scatter", mode: "lines", ...storey.walls, line: { color: "#4a4e54", width: 1 }, hoverinfo: "skip" },
    marks(storey.users, { color: COLOURS.ink, size: storey.users.x.length > 300 ? 2 : 5 }),
    marks(storey.weakest, { color: COLOURS.weak, size: 10, line: rim }, label),
    marks(storey.uncovered, { color: COLOURS.ink, symbol: "x", size: storey.uncovered.x.length > 100 ? 6 : 10, line: { ...rim, width: 0.5 } }, label),
    marks(storey.patches, { color: COLOURS.ink, symbol: "x", size: 9, line: rim }, label),
    marks(storey.existing, { color: COLOURS.existing, symbol: "square", size: 13, line: rim }, label),
    marks(storey.stations, { color: COLOURS.station, symbol: "star", size: 18, line: rim }, label),
  ];
  if (withCandidates) {
    const { score, ...points } = storey.candidates;
    const size = points.x.length > 1000 ? 4 : 6;
    traces.splice(3, 0, marks(points, { color: score, colorscale: [[0, "#ffffff"], [1, "#d6006e"]], size, line: { color: COLOURS.ink, width: 0.4 } }));
  }
  return traces;
}

function layoutOf(plan, storey, shown) {
  const note = (size, color) => ({ x, y, text }) => ({ x, y, text: asText(text), showarrow: false, font: { size, color }, bgcolor: "#ffffffb0", borderpad: 0, yshift: -9 });
  const turn = (plan.north_deg * Math.PI) / 180;
  const north = { xref: "paper", yref: "paper", x: 0.97, y: 0.98, ax: -34 * Math.sin(turn), ay: 34 * Math.cos(turn), text: "N", arrowhead: 2 };
  const axis = (title, range) => ({ title: { text: title }, range: [...range], showgrid: false, zeroline: false, tickformat: "~f", automargin: true });
  return {
    xaxis: axis("x (m)", plan.x_range),
    yaxis: { ...axis("y (m)", plan.y_range), scaleanchor: "x" },
    coloraxis: shown in plan.colouring ? withBarBelow(plan.colouring[shown]) : UNCOVERED,
    annotations: [...storey.wall_names.map(note(10, "#4a4e54")), ...storey.room_names.map(note(9, COLOURS.ink)), north],
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "pan",
    margin: { l: 10, r: 10, t: 6, b: 10 },
    hoverdistance: 6,
    showlegend: false,
    uirevision: "kept",
  };
}

function offerPlan(box, plan) {
  const [form, canvas, readout] = ["form", ".canvas", "output"].map((name) => box.querySelector(name));
  const storey = () => plan.storeys[form.elements.storey?.value ?? 0];
  const draw = () => {
    const shown = form.elements.quantity.value;
    box.dataset.shown = shown;
    const [width, height] = [plan.x_range, plan.y_range].map(([low, high]) => high - low);
    placeLabels(storey(), 0.85 * Math.min(canvas.clientWidth / width, canvas.clientHeight / height));
    const traces = tracesOf(plan, storey(), shown, form.elements.candidates.checked);
    return Plotly.react(canvas, traces, layoutOf(plan, storey(), shown), CONFIG);
  };
  const zoom = (factor) => () => {
    const scaled = ([low, high]) => [-1, 1].map((side) => (low + high) / 2 + (side * factor * (high - low)) / 2);
    const { xaxis, yaxis } = canvas.layout;
    Plotly.relayout(canvas, { "xaxis.range": scaled(xaxis.range), "yaxis.range": scaled(yaxis.range), dragmode: "pan" });
  };
  const say = ({ points: [point] }) => {
    readout.textContent = point.customdata ?? spotWords(plan, storey(), ...point.pointIndex);
  };

  async function start() {
    Plotly.purge(canvas);
    await draw();
    canvas.on("plotly_hover", say);
    canvas.on("plotly_click", say);
  }

  const controls = box.querySelector(".controls");
  addButton(controls, "Zoom in", zoom(0.6));
  addButton(controls, "Zoom out", zoom(1 / 0.6));
  addButton(controls, "Reset", start);
  form.addEventListener("change", draw);
  box.classList.add("live");
  return start();
}

if (data.plan) offerPlan(document.getElementById("plan"), data.plan);
