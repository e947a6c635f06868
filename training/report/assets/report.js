// Draws each picture, the ones in view first, and again when another of its figures is chosen.
const pictures = JSON.parse(document.getElementById("figures").textContent);
const waiting = new Map();

document.querySelectorAll(".picture").forEach((section, n) => {
  const plot = section.querySelector(".plot"), choice = section.querySelector("select");
  const draw = () => {
    const { data, layout } = structuredClone(pictures[n][choice?.selectedIndex ?? 0]);
    // A finger has to scroll the page, so only a mouse zooms.
    const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    waiting.delete(plot);
    return drawPlot(plot, data, { height: 320, dragmode, ...layout });
  };
  plot.style.minHeight = `${pictures[n][0].layout.height ?? 320}px`;
  choice?.addEventListener("change", draw);
  waiting.set(plot, draw);
  new IntersectionObserver(([seen]) => seen.isIntersecting && waiting.has(plot) && draw()).observe(plot);
});

(function drawNext() {
  setTimeout(async () => {
    for (const draw of waiting.values()) return await draw(), drawNext();
  }, 50);
})();
