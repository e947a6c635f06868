// Draws each picture, the ones in view first, and again when another of its figures is chosen.
// An incident's or an alert's figures are drawn when its row is opened.
const { pictures, closeUps } = JSON.parse(document.getElementById("figures").textContent);
const waiting = new Map();

async function drawFigure(plot, figure) {
  const { data, layout } = structuredClone(figure);
  // A finger has to scroll the page, so only a mouse zooms.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  await drawPlot(plot, data, { height: 320, dragmode, ...layout });
  hideCrowdedLabels(plot);
  plot.removeAllListeners("plotly_afterplot");
  plot.on("plotly_afterplot", () => hideCrowdedLabels(plot));
}

/** plotly.js draws the labels of points on top of each other. */
function hideCrowdedLabels(plot) {
  const shown = [], overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const label of plot.querySelectorAll(".textpoint")) {
    const box = label.getBoundingClientRect(), isFree = !shown.some((other) => overlap(box, other));
    label.style.visibility = isFree ? "" : "hidden";
    if (isFree) shown.push(box);
  }
}

document.querySelectorAll(".picture").forEach((section, n) => {
  const plot = section.querySelector(".plot"), choice = section.querySelector("select");
  const draw = () => {
    const figure = pictures[n][choice?.selectedIndex ?? 0];
    section.querySelector("h4").textContent = figure.name;
    waiting.delete(plot);
    return drawFigure(plot, figure);
  };
  plot.style.minHeight = `${pictures[n][0].layout.height ?? 320}px`;
  choice?.addEventListener("change", draw);
  waiting.set(plot, draw);
  new IntersectionObserver(([seen]) => seen.isIntersecting && waiting.has(plot) && draw()).observe(plot);
});

document.querySelectorAll(".close-up").forEach((row, n) => row.addEventListener("toggle", () => {
  if (row.open) row.querySelectorAll(".plot").forEach((plot, m) => drawFigure(plot, closeUps[n][m]));
}));

(function drawNext() {
  setTimeout(async () => {
    for (const draw of waiting.values()) return await draw(), drawNext();
  }, 50);
})();
