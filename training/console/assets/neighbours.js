// The neighbour graph, with the sensors in trouble marked: one mark is a sensor, and a cluster of them is an area.
import { get, link, place } from "./api.js";
import { h, show, svg } from "./dom.js";

const MARGIN = 18, LETTER = 6.3, LINE = 14, MOST_LABELLED = 40;

export function neighbourGraph() {
  const picture = h(".graph"), verdict = h("p.muted.small");
  const element = h("section.card.stack.tight", { hidden: true }, h("h2", "Neighbours"), picture, verdict);
  let graph, askedFor, shown;

  /** Of a large site only the part around the trouble is drawn, so it is asked for again when that moves. */
  async function ask(gateway, chosen) {
    const focus = [chosen, gateway.alerts.map((alert) => alert.id)];
    const key = () => JSON.stringify([gateway.bundle, graph?.left_out > 0 && focus]);
    if (key() === askedFor) return;
    graph = await get(gateway, "graph", { sensor: chosen ?? "" });
    askedFor = key();
  }

  function redraw() {
    element.hidden = !graph?.links.length;
    if (element.hidden || !shown) return;
    const [troubled, chosen, isCurrent] = shown, width = picture.clientWidth;
    if (width) show(picture, [askedFor, [...troubled], chosen, width, place()], () => drawing(graph, troubled, chosen, width));
    verdict.textContent = isCurrent ? inWords(graph, troubled) : "How they are now is unknown.";
  }

  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(picture);
  return { element, ask, show: (...given) => ((shown = given), redraw()) };
}

function inWords({ places, links, left_out }, troubled) {
  const count = places.filter(([name]) => troubled.has(name)).length;
  const together = new Set(links.filter((ends) => ends.every((name) => troubled.has(name))).flat()).size;
  const said = together ? `${together} sensors in trouble are neighbours, so look for a cause that they share.`
    : count ? `${count === 1 ? "One sensor is" : `${count} sensors are`} in trouble, and no neighbour is.`
      : "A line joins each sensor to those that say most about it.";
  return left_out ? `${said} ${left_out} sensors further away are left out.` : said;
}

function drawing({ places, links, labels: texts }, troubled, chosen, width) {
  const text = new Map(places.map(([name], n) => [name, texts[n]]));
  const height = Math.min(520, 200 + 8 * places.length), radius = places.length > 100 ? 3.5 : 6;
  const [left, top] = [width, height].map((size, axis) => stretched(places.map((each) => each[axis + 1]), size));
  const at = new Map(places.map(([name, x, y]) => [name, [left(x), top(y)]]));
  const lines = (test) => links.filter(test).map(([a, b]) => `M${at.get(a)}L${at.get(b)}`).join("");
  const near = links.filter((ends) => ends.includes(chosen)).flat();
  const wanted = [...troubled.keys(), ...near, ...(at.size <= MOST_LABELLED ? at.keys() : [])].filter((name) => at.has(name));
  const labels = labelPlaces([...new Set(wanted)], text, at, radius, width, height), here = place();
  const node = ([name, [x, y]]) => {
    const trouble = troubled.get(name), label = labels.get(name);
    return svg(`a.node.${trouble?.tone ?? ""}`, { href: link({ ...here, sensor: name }), "aria-current": String(name === chosen) },
      svg("title", trouble ? `${name}: ${trouble.word}` : name),
      svg("circle.reach", { cx: x, cy: y, r: 2 * radius + 2 }),
      svg("circle.dot", { cx: x, cy: y, r: radius + (trouble ? 2 : 0) }),
      label && svg("text", { x: label.x, y: label.y + LINE - 3 }, text.get(name)));
  };
  return svg("svg", { width, height, role: "group", "aria-label": "The neighbour graph" },
    svg("path.links", { d: lines(() => true) }),
    svg("path.links.own", { d: lines((ends) => ends.includes(chosen)) }),
    svg("path.links.shared", { d: lines((ends) => ends.every((name) => troubled.has(name))) }),
    [...at].sort(([a], [b]) => troubled.has(a) - troubled.has(b)).map(node));
}

function stretched(values, size) {
  const low = Math.min(...values), spread = Math.max(...values) - low;
  return (value) => Math.round(spread ? MARGIN + (size - 2 * MARGIN) * (value - low) / spread : size / 2);
}

/** In the order given, each name takes the first side of its dot that is free. One with no free side goes without. */
function labelPlaces(names, text, at, radius, width, height) {
  const taken = [...at.values()].map(([x, y]) => ({ x: x - radius, y: y - radius, w: 2 * radius, h: 2 * radius }));
  const overlap = (a, b) => a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;
  const found = new Map(), gap = radius + 4;
  for (const name of names) {
    const [x, y] = at.get(name), w = LETTER * text.get(name).length, centred = Math.max(0, Math.min(width - w, x - w / 2));
    const sides = [[centred, y - gap - LINE], [centred, y + gap], [x + gap, y - LINE / 2], [x - gap - w, y - LINE / 2]];
    const free = sides.map(([left, top]) => ({ x: left, y: top, w, h: LINE })).find((box) =>
      box.x >= 0 && box.y >= 0 && box.x + w <= width && box.y + LINE <= height && !taken.some((other) => overlap(box, other)));
    if (!free) continue;
    taken.push(free);
    found.set(name, free);
  }
  return found;
}
