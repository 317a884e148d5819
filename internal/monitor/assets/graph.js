// The server renders a graph's nodes, and lists its edges. dagre places them.
const margin = 18;
const nodeHeight = 66;
const narrowest = { node: 152, gap: 32 };
const smallestZoom = 0.68;
const drawn = new WeakMap();

const clamp = (least, value, most) => Math.max(least, Math.min(value, most));

function layOut(nodes, edges, rankdir, width, ranksep) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir, ranksep, nodesep: 18, edgesep: 10, marginx: margin, marginy: margin });
  // Numbers stand for the names, which could be those of an object's own properties.
  const places = new Map(nodes.map((node, i) => [node.dataset.node, String(i)]));
  for (const place of places.values()) graph.setNode(place, { width, height: nodeHeight });
  for (const { from, to, style } of edges) {
    if (!graph.hasEdge(places.get(from), places.get(to))) graph.setEdge(places.get(from), places.get(to), { style, weight: style === "lookup" ? 1 : 3 });
  }
  dagre.layout(graph);
  return graph;
}

// fit runs from left to right, as wide as there is room for. Where there is none it runs downwards, if that is narrower.
function fit(nodes, edges, room) {
  const tight = layOut(nodes, edges, "LR", narrowest.node, narrowest.gap);
  if (tight.graph().width > room) {
    const downwards = layOut(nodes, edges, "TB", narrowest.node, narrowest.gap);
    return tight.graph().width * smallestZoom > room && downwards.graph().width < tight.graph().width ? downwards : tight;
  }
  const ranks = new Set(tight.nodes().map((place) => tight.node(place).x)).size;
  const spare = (room - tight.graph().width) / ranks;
  return layOut(nodes, edges, "LR", narrowest.node + clamp(0, spare / 2, 100), narrowest.gap + clamp(0, spare / 2, 110));
}

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// arrow joins two nodes' sides, through the ranks between them. It works along the flow and across it, in either direction.
function arrow(graph, edge) {
  const sideways = graph.graph().rankdir.toUpperCase() === "LR";
  const turn = ({ x, y }) => (sideways ? [x, y] : [y, x]);
  const at = (along, across) => (sideways ? `${along},${across}` : `${across},${along}`);
  const { points, style } = graph.edge(edge);
  const [from, to] = [turn(graph.node(edge.v)), turn(graph.node(edge.w))];
  const half = ((sideways ? graph.node(edge.v).width : nodeHeight) / 2) * Math.sign(to[0] - from[0]);
  const head = 6 * Math.sign(half);
  const passed = points.slice(1, -1).filter((_, i) => i % 2 === 1).map(turn);
  let [along, across] = [from[0] + half, from[1]];
  let d = `M${at(along, across)}`;
  for (const [entry, exit, next] of [...passed.map(([a, b]) => [a - half, a + half, b]), [to[0] - half - head, to[0] - half - head, to[1]]]) {
    const middle = (along + entry) / 2;
    d += ` C${at(middle, across)} ${at(middle, next)} ${at(entry, next)} L${at(exit, next)}`;
    [along, across] = [exit, next];
  }
  const group = shape("g", { class: `edge ${style}` });
  group.append(shape("path", { d }), shape("path", { class: "head", d: `M${at(along, across - 3.5)} L${at(along + head, across)} L${at(along, across + 3.5)}Z` }));
  return group;
}

export function drawGraphs() {
  for (const frame of document.querySelectorAll(".graph")) {
    const canvas = frame.firstElementChild;
    const nodes = [...canvas.querySelectorAll(".node")];
    const signature = JSON.stringify([frame.clientWidth, frame.dataset.edges, nodes.map((node) => node.id)]);
    if (drawn.get(canvas) === signature && nodes.every((node) => node.style.left)) continue;
    drawn.set(canvas, signature);
    const graph = fit(nodes, JSON.parse(frame.dataset.edges) ?? [], frame.clientWidth);
    nodes.forEach((node, i) => {
      const { x, y, width } = graph.node(String(i));
      Object.assign(node.style, { left: `${x - width / 2}px`, top: `${y - nodeHeight / 2}px`, width: `${width}px` });
    });
    const { width, height } = graph.graph();
    const zoom = clamp(smallestZoom, (frame.clientWidth - 1) / width, 1);
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px`, zoom, visibility: "visible" });
    canvas.querySelector("svg").replaceChildren(...graph.edges().map((edge) => arrow(graph, edge)));
  }
}
