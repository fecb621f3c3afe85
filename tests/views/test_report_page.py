"""The HTML report, in a real browser."""

import contextlib
import re
from importlib import resources
from pathlib import Path

import pytest
from browsing import chromium, clipped, opened, unfold, words
from made_up_results import evaluation, many, profile, result, store
from support import ROOT

from armbench.commands.report import summarise_files
from armbench.results.marks import is_fact
from armbench.results.warnings import MARKS
from armbench.views import page as html_page

CHARTS = ["quality", "latency", "counts", "phases", "spread", "threads", "memory", "history", "timeline", "layers"]
DOUBTS = [name for name in MARKS if not is_fact(name)]
HOSTILE = "</script><img/src=x/onerror=alert(1)><b>$data"
INT8 = {"type": "int8"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def written(results, *others):
    file = Path("report.html")
    file.write_text(html_page.as_html(summarise_files([store(results), *others], details=True)), encoding="utf-8")
    return file


@pytest.fixture
def show(browser):
    with contextlib.ExitStack() as pages:
        yield lambda *sources, **settings: pages.enter_context(opened(browser, written(*sources), **settings))


def everything(name, **changes):
    runs = [result(name, 0.004 / n, i, config={"threads": n}, **changes) for i, n in enumerate((1, 1, 2, 4))]
    return [*runs, evaluation(name, minute=8, **changes), profile(name, 9)]


def drawn(page):
    return [chart for chart in CHARTS if page.locator(f"#{chart}").is_visible()]


def boxes(page, selector):
    return page.locator(selector).evaluate_all("(all) => all.map((one) => one.getBoundingClientRect().toJSON())")


def read_off(page, chart, x):
    """The milliseconds at a place on the screen, as a reader gets them from the grid and its labels."""
    second = words(page, f"#{chart} .ticks span")[1]
    zero, first = boxes(page, f"#{chart} .grid")[:2]
    return (x - zero["x"]) / (first["x"] - zero["x"]) * float(second.removesuffix(" ms"))


def test_every_chart_is_drawn_from_the_right_figures(show):
    page = show(everything("lenet"))
    assert drawn(page) == [chart for chart in CHARTS if chart != "counts"]
    assert words(page, "#latency .value") == ["1.00 ms", "2.00 ms", "4.00 ms"]
    ends = [read_off(page, "latency", box["right"]) for box in boxes(page, "#latency rect")]
    assert ends == pytest.approx([1, 2, 4], abs=0.02)
    whisker = boxes(page, "#latency .whisker")[-3]
    assert [read_off(page, "latency", whisker[end]) for end in ("left", "right")] == pytest.approx(
        [3.88, 4.16], abs=0.02
    )
    points = [read_off(page, "memory", box["x"] + box["width"] / 2) for box in boxes(page, "#memory .plot .shape")]
    assert points == pytest.approx([1, 2, 4], abs=0.02)
    assert [text[:-1] for text in words(page, "#threads .value")] == ["2.00", "4.00"]
    assert words(page, ".lead") == ["FASTEST 1.00 ms litert · f32 · 4 threads"]
    assert words(page, "#history .subject") == ["lenet on board-a: litert · f32 · 1 thread"]
    assert not re.search(r"\btest\b", page.inner_text("body"), re.IGNORECASE)


def test_a_models_bars_can_be_compared_across_machines(show):
    page = show([result(median=0.001), result(median=0.004, minute=1, system={"host": "board-b"})])
    fast, slow = boxes(page, "#latency rect")
    assert slow["width"] / fast["width"] == pytest.approx(4, abs=0.1)


def test_the_layers_shares_are_of_a_total_that_is_named(show):
    page = show([profile()], width=390)
    unfold(page)
    assert words(page, "#layers .note") == [
        "Each share is of the sum of all 30 layers, which is 46.5 ms. Method: made up."
    ]
    shares = [float(text.split()[-1].removesuffix("%")) for text in words(page, "#layers .value")]
    assert len(shares) == 21 and sum(shares) == pytest.approx(100, abs=0.5)


def test_a_hostile_name_stays_text_and_fits_a_phone(show):
    name = HOSTILE * 3
    accuracy = {"count": 5, "dataset": name, "metrics": {name: 0.5, "constructor": 1}}
    warnings = [{"code": name, "message": name, "remedy": name}]
    page = show([*everything(name, warnings=warnings), result(name, minute=30, accuracy=accuracy)], width=390)
    unfold(page)
    assert words(page, ".finding h3") == [f"{name} on board-a"]
    assert page.locator("img, b").count() == 0 and clipped(page) == []


@pytest.mark.parametrize("code", ["wide-interval", "weak-check", "other-precision", "partial-fallback", "a-new-one"])
def test_a_doubt_is_marked_in_every_view(show, code):
    warnings = [{"code": code, "message": "It was so.", "remedy": ""}]
    page = show([*everything("lenet", warnings=warnings)[:-1], profile(minute=9, warnings=warnings)])
    unfold(page)
    for part in ("findings", *drawn(page), "results", "marks"):
        assert code in words(page, f"#{part} .mark.doubt"), part
    assert page.locator(".bars .shape:not(.doubt), #quality .plot .shape:not(.doubt)").count() == 0


@pytest.mark.long
def test_every_doubt_can_be_filtered(show):
    doubted = [
        result(minute=i, warnings=[{"code": code, "message": "", "remedy": ""}]) for i, code in enumerate(DOUBTS)
    ]
    page = show([*doubted, result(minute=99)])
    assert words(page, "[name=mark] option") == ["No filter", "doubtful", *DOUBTS]
    page.select_option("[name=mark]", "drift")
    assert words(page, ".result .mark") == ["drift"]
    page.select_option("[name=mark]", "")
    page.select_option("[name=no-mark]", "doubtful")
    assert len(words(page, ".result")) == 1 and words(page, ".result .mark") == []


def test_f32_is_joined_to_its_int8_and_the_front_is_drawn_for_any_metric(show):
    def scored(name, milliseconds, minute, top1, own, **changes):
        accuracy = {"count": 500, "dataset": "digits", "metrics": {"top1": top1, "own": own}}
        return result(name, milliseconds / 1000, minute, accuracy=accuracy, **changes)

    small = scored("small", 2, 1, 0.90, 7), scored("small", 1, 2, 0.88, 8, model=INT8)
    large = scored("large", 8, 3, 0.95, 6), scored("large", 4, 4, 0.89, 5, model=INT8)
    page = show([*small, *large, scored("broken", 0.5, 5, 0.99, 9, status="wrong")])
    front = [text.split(" · 1 thread")[0] for text in words(page, "#quality ol li")]
    assert front == ["small litert · int8", "small litert · f32", "large litert · f32"]
    spans = [read_off(page, "quality", box[end]) for box in boxes(page, "#quality .join") for end in ("left", "right")]
    assert sorted(spans) == pytest.approx([1, 2, 4, 8], abs=0.1)
    assert page.locator("#quality .plot .grave").count() == 1
    page.select_option("#quality select", "own on 500 samples of digits, board-a")
    (best,) = words(page, "#quality ol li")
    assert best.startswith("small litert · int8") and best.endswith("own 8")


def test_the_front_of_a_divergence_has_the_lowest(show):
    def scored(name, milliseconds, minute, kl):
        return result(
            name, milliseconds / 1000, minute, accuracy={"count": 511, "dataset": "text", "metrics": {"kl": kl}}
        )

    page = show([scored("coarse", 1, 1, 0.2), scored("worse", 2, 2, 0.4), scored("fine", 3, 3, 0.004)])
    assert [text.split()[0] for text in words(page, "#quality ol li")] == ["coarse", "fine"]


def test_a_filter_never_drops_the_setting_that_tells_two_runs_apart(show):
    paced = result(median=0.011, minute=1, pacing={"period_s": 0.1, "count": 5, "missed": 0})
    page = show([result(), paced, result(minute=2, config={"runtime": "onnxruntime"})])
    page.select_option("[name=runtime]", "litert")
    names = ["litert · f32 · 1 thread", "litert · f32 · 1 thread · every 100 ms paced"]
    assert words(page, "#latency .bar > span:first-child") == names
    assert "history" not in drawn(page)


def test_an_option_that_all_share_is_said_once(show):
    fast = [result(minute=n, config={"threads": n, "fast_math": True, "tuned": n == 2}) for n in (1, 2)]
    page = show(fast)
    assert sorted(words(page, ".result button")) == ["litert · f32 · 1 thread", "litert · f32 · 2 threads · tuned"]
    assert "All ran with fast-math." in page.inner_text(".finding")


@pytest.mark.long
def test_what_does_not_fit_is_named_and_can_be_opened(show):
    page = show(many(216))
    assert "vgg16 on board-b" in words(page, "#latency > .content > details > summary")[0]
    assert page.locator("#latency .value").count() < 50
    unfold(page)
    assert (page.locator("#latency .value").count(), page.locator(".finding").count()) == (216, 12)


def test_sorting_and_paging_by_keyboard_keep_the_focus(show):
    page = show(many(60))
    page.focus("th button:text-is('Latency')")
    for first in ("lenet", "mobilenet_v1"):
        page.keyboard.press("Enter")
        assert words(page, "td.model")[0].startswith(first) and words(page, ":focus") == ["Latency"]
    page.focus("#next")
    for _ in range(3):
        page.keyboard.press("Enter")
    assert words(page, "#pager span") == ["51 to 60 of 60"] and words(page, ":focus") == ["Next"]


@pytest.mark.long
def test_filters_are_in_the_address_and_are_cleared_at_once(show):
    page = show(many(216))
    page.select_option("[name=model]", "alexnet")
    page.select_option("[name=type]", "int8")
    assert page.url.endswith("#model=alexnet&type=int8")
    page.reload()
    assert words(page, "#matching") == ["18 of 216 results"] and page.input_value("[name=model]") == "alexnet"
    assert words(page, ".finding h3") == ["alexnet on board-a", "alexnet on board-b"]
    page.click("text=Clear filters")
    assert page.url.endswith("#") and words(page, "#pager span") == ["1 to 25 of 216"]
    page.goto(f"{page.url}model=absent")
    page.wait_for_selector("text=No results match.")
    assert page.input_value("[name=model]") == "absent"


def test_the_command_is_labelled_and_can_be_copied(show):
    page = show([result()], permissions=["clipboard-read", "clipboard-write"])
    page.click("td button")
    assert words(page, ".more dt")[0] == "Command"
    page.click("button:text-is('Copy')")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "armbench run lenet"


def test_a_tooltip_goes_with_the_pointer_the_focus_and_the_chart(show):
    page = show([*everything("lenet"), result("other", minute=20)])
    page.hover("#latency .bar")
    assert "Latency 1.00 ms (970 µs to 1.04 ms)" in words(page, "#tooltip")[0]
    page.mouse.move(0, 0)
    assert page.is_hidden("#tooltip")
    for leave in (lambda: page.keyboard.press("Tab"), lambda: page.evaluate("location.hash = 'model=other'")):
        page.focus("#quality .plot")
        page.keyboard.press("ArrowRight")
        page.wait_for_selector("#tooltip:has-text('top-1 99.00%')")
        leave()
        page.wait_for_selector("#tooltip", state="hidden")


def test_on_a_phone_a_tap_explains_a_point_and_a_swipe_scrolls(show):
    page = show(everything("lenet"), width=390, has_touch=True, is_mobile=True)
    page.locator("#quality .plot").evaluate("(plot) => plot.scrollIntoView({ block: 'center' })")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    point, before = boxes(page, "#quality .plot .shape")[-1], page.evaluate("scrollY")
    page.touchscreen.tap(point["x"], point["y"])
    page.wait_for_selector("#tooltip:has-text('4.00')")
    assert clipped(page) == []
    touch = page.context.new_cdp_session(page)
    for kind, up in (("touchStart", 0), ("touchMove", 60), ("touchMove", 150)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": point["y"] - up}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_selector("#tooltip", state="hidden")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("scrollY") > before + 50 and page.evaluate("visualViewport.scale") == 1


def test_results_that_lack_nearly_everything(show, data):
    failed = result(status="failed", error="out of memory", test_s=None, setup_s=None, first_s=None)
    page = show([failed], data / "ck-timer", data / "mlperf")
    assert drawn(page) == ["latency", "phases"]
    assert "system.json" in page.inner_text("#skipped")
    page.click("td:has-text('failed') button")
    assert page.get_by_text("out of memory", exact=True).is_visible()


def test_a_detectors_quality_is_charted_by_its_own_metric(show):
    accuracy = {"count": 50, "dataset": "coco", "metrics": {"map": 0.27, "map50": 0.42}, "ci95": {"map": (0.22, 0.33)}}
    page = show([result(accuracy=accuracy)])
    assert words(page, "#quality .axis-title") == ["mAP on 50 samples of coco, board-a", "Latency"]
    assert words(page, "td.quality") == ["mAP 0.2700"]


@pytest.mark.long
@pytest.mark.parametrize("width", [390, 620, 768, 1100])
def test_an_axis_is_legible_whatever_its_range(show, width):
    page = show([result()], width=width)
    page.evaluate("""() => {
      const charts = Array.from({ length: 150 }, (_, i) => {
        const least = 1e-5 * 1.37 ** (i % 23), most = least * 1.05 ** i;
        const x = { ...fitting([least, most], timeTick), title: "x" };
        const point = { x: most, y: most, look: ["circle"] };
        return [plot(x, x, [point]), bars("", [{ label: "a", value: "1" }], x)];
      });
      refill(find("#latency .content"), charts);
    }""")
    assert clipped(page) == []
    assert min(len(text.split()) for text in words(page, "#latency .ticks")) >= 3  # "0" and one more, with its unit


def test_a_result_of_the_first_release_is_shown(show):
    page = show([], ROOT / "tests" / "fixtures" / "result_v1.json")
    assert len(words(page, ".finding")) == len(words(page, "#latency .value")) == len(words(page, ".result")) == 1


def test_an_empty_store(show):
    page = show([])
    assert (drawn(page), page.inner_text("#pager span")) == ([], "No results match.")


def test_counts_are_listed_and_drawn_as_counts_and_never_as_times(show):
    counted = {"test_s": None, "setup_s": None, "first_s": None, "system": {"emulated": True}}
    counted["counters"] = {"instructions": 1_283_000, "source": "emulator"}
    layers = [{"name": "conv", "op": "Conv", "share": 1, "instructions": 658_000}]
    profiled = result(minute=1, kind="profile", profile={"method": "", "layers": layers}, **counted)
    page = show([result(**counted), profiled, evaluation(minute=2, system={"emulated": True})])
    assert drawn(page) == ["quality", "counts", "layers"]
    assert words(page, "#counts .value") == ["1,283,000"] and "A count is not a time" in page.inner_text("#counts")
    assert words(page, "#layers .value") == ["658,000 · 100.0%"] and "658,000 instructions" in page.inner_text(
        "#layers"
    )
    assert "Latency" not in words(page, "th, .axis-title")


def test_a_hundred_long_runs_make_a_file_that_can_be_mailed():
    timeline = [{"time_s": i / 7, "latency_s": 1 / (300 + i), "celsius": 50 + i / 9} for i in range(500)]
    assert written(result(f"model{i}", minute=i, timeline=timeline) for i in range(100)).stat().st_size < 500_000


def test_every_file_of_the_page_is_used():
    files = {file.name for file in (resources.files("armbench.views") / "web").iterdir()}
    styles, scripts = (f"{name}.css" for name in html_page.STYLES), (f"{name}.js" for name in html_page.SCRIPTS)
    assert files == {"page.html", *styles, *scripts}


@pytest.mark.long
def test_a_history_that_is_too_long_to_draw_says_so(show):
    page = show(result(minute=minute, samples=2, sensors=None) for minute in range(1200))
    assert page.locator("#history .plot .shape").count() == 1000
    assert "the newest 1,000 of 1,200 results" in page.inner_text("#history")
