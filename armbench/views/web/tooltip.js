// The one tooltip. It follows a pointer, a tap or the arrow keys, and goes as soon as its chart is left.

const tooltip = find("#tooltip");
let pointed = null;

function hideTooltip() {
  pointed?.classList.remove("is-pointed");
  pointed = null;
  tooltip.hidden = true;
}

function showTooltip({ node, tip }) {
  if (node === pointed) return;
  hideTooltip();
  pointed = node;
  node.classList.add("is-pointed");
  refill(tooltip, tip().filter(Boolean).map((line) => html("div", {}, line)));
  tooltip.hidden = false;
  const [box, own] = [node.getBoundingClientRect(), tooltip.getBoundingClientRect()];
  const left = Math.min(box.left + (box.width - own.width) / 2, document.documentElement.clientWidth - own.width - 8);
  const top = box.top - own.height - 8;
  Object.assign(tooltip.style, { left: `${Math.max(left, 8)}px`, top: `${top >= 8 ? top : box.bottom + 8}px` });
}

// Each item has a `node` and a `tip`. No touch is ever captured, so a swipe scrolls the page.
function withTooltips(chart, label, items, itemAt) {
  let current = -1;
  const point = (event) => {
    const item = itemAt(event);
    if (item) showTooltip(item);
    else hideTooltip();
  };
  const onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    current = Math.min(Math.max(current + step, 0), items.length - 1);
    items[current].node.scrollIntoView({ block: "nearest" });
    requestAnimationFrame(() => showTooltip(items[current])); // after the scroll, which would hide it
  };
  return filled(chart, {
    tabindex: 0, role: "group", "aria-label": `${label}. The left and right arrow keys read out each figure.`,
    onclick: point, onkeydown, onblur: hideTooltip,
    onpointermove: (event) => void (event.pointerType !== "touch" && point(event)),
    onpointerleave: (event) => void (event.pointerType !== "touch" && hideTooltip()),
  }, []);
}

for (const name of ["scroll", "resize", "pointerdown", "change"]) addEventListener(name, hideTooltip, { passive: true });
addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
