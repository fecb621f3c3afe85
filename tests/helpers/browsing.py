"""The HTML report in a real browser, and what a reader would hold against it."""

import contextlib
import shutil

from support import PYTHONS, missing

AXE = PYTHONS / "axe" / "node_modules" / "axe-core" / "axe.min.js"

# Each piece of text that leaves the screen, its card or a box that hides it, or that lies on a neighbour on its axis.
CLIPPED = """() => {
  const faults = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const [node, range] = [walker.currentNode, document.createRange()];
    if (!node.data.trim() || node.parentElement.closest("script, noscript, select")) continue;
    if (!node.parentElement.checkVisibility()) continue;
    range.selectNode(node);
    const text = range.getBoundingClientRect();
    const frames = [{ left: 0, right: document.documentElement.clientWidth, top: -Infinity, bottom: Infinity }];
    for (let box = node.parentElement; box !== document.body; box = box.parentElement) {
      if (box.matches(".card, td, th, button") || getComputedStyle(box).overflow !== "visible") {
        frames.push(box.getBoundingClientRect());
      }
    }
    const past = (f) => Math.max(f.left - text.left, text.right - f.right, f.top - text.top, text.bottom - f.bottom);
    if (frames.some((frame) => past(frame) > 1)) faults.push(node.data);
  }
  for (const axis of document.querySelectorAll(".ticks")) {
    const ticks = [...axis.children].filter((tick) => tick.checkVisibility());
    const boxes = ticks.map((tick) => tick.getBoundingClientRect());
    if (boxes.some((box, i) => i && box.left < boxes[i - 1].right)) faults.push(axis.textContent);
  }
  if (document.documentElement.scrollWidth > document.documentElement.clientWidth) faults.push("the page is too wide");
  return faults;
}"""


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@contextlib.contextmanager
def opened(browser, file, width=1280, **settings):
    """Afterwards the page must have logged no error and fetched nothing."""
    page = browser.new_page(offline=True, viewport={"width": width, "height": 800}, **settings)
    problems, address = [], file.resolve().as_uri()
    page.set_default_timeout(120_000)  # a busy machine may draw slowly
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    assert problems == []


def words(page, selector):
    """What a reader sees in each match, with plain spaces."""
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def unfold(page):
    """Opens all that is folded, and the details of every result in the table."""
    page.evaluate("""async () => {
      document.querySelectorAll("td [aria-expanded=false]").forEach((button) => button.click());
      for (let fold; (fold = document.querySelector("details:not([open])")); ) {
        await new Promise((done) => { fold.addEventListener("toggle", done); fold.open = true; });
      }
    }""")


def clipped(page):
    return page.evaluate(CLIPPED)


def serious_findings(page):
    """Those of axe-core, each with the elements at fault."""
    if not AXE.exists():
        missing("axe-core, which tools/test-axe fetches")
    page.add_script_tag(path=AXE)
    found = page.evaluate("axe.run({ resultTypes: ['violations'] }).then((outcome) => outcome.violations)")
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    return {one["id"]: [node["html"] for node in one["nodes"][:3]] for one in serious}
