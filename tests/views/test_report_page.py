"""The HTML report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from made_up_results import evaluation, many, profile, result, store
from support import missing

from armbench.commands.report import summarise_files
from armbench.views.page import as_html

CHARTS = ["latency", "phases", "spread", "threads", "accuracy", "memory", "history", "timeline", "layers"]
HOSTILE = "</script><img src=x onerror=alert(1)><b>$data"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser):
    """Opens a report. Afterwards it must have logged no error and fetched nothing."""
    page, problems, file = browser.new_page(offline=True), [], Path("report.html").resolve()
    page.set_default_timeout(180_000)  # a busy machine may draw slowly
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))

    def opened(results, *others):
        file.write_text(as_html(summarise_files([store(results), *others], details=True)), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert problems == []


def everything(name, **changes):
    runs = [result(name, 0.004 / n, i, config={"threads": n}, **changes) for i, n in enumerate((1, 1, 2, 4))]
    return [*runs, evaluation(name, minute=8, **changes), profile(name, 9)]


def drawn(page):
    return [chart for chart in CHARTS if page.locator(f"#{chart} .main-svg").first.is_visible()]


def traces(page, chart):
    return page.evaluate(f"document.querySelector('#{chart} .chart').data")


def test_every_chart_is_drawn_from_the_right_figures(show):
    page = show(everything("lenet"))
    assert drawn(page) == CHARTS
    assert traces(page, "latency")[0]["x"] == [0.001, 0.002, 0.004]
    assert traces(page, "latency")[0]["error_x"]["array"] == pytest.approx([4e-5, 8e-5, 16e-5])
    assert traces(page, "threads")[1]["y"] == [1, 2, 4]
    assert traces(page, "accuracy")[0]["y"] == [0.99] * 3
    assert sum(traces(page, "layers")[0]["x"]) == pytest.approx(1)


def test_a_hostile_name_stays_text_and_marks_go_everywhere(show):
    page = show(everything(HOSTILE, system={"emulated": True}))
    assert page.locator("td.model").first.inner_text() == HOSTILE
    assert page.locator("#latency .ytick").first.text_content().startswith(HOSTILE)
    assert page.locator("img").count() == 0
    for part in ("latency", "phases", "spread", "threads", "history", "timeline", "results"):
        assert "emulated" in page.locator(f"#{part}").text_content(), part
    for chart in ("accuracy", "memory"):
        points = traces(page, chart)[0]
        assert set(points["marker"]["symbol"]) == {"circle-open"} and "emulated" in points["hovertext"][0]


def test_a_large_store_sorts_pages_and_filters(show):
    page = show(many(500))
    assert "20 newest of 216" in page.inner_text("#shown")
    page.click("th:has-text('Test')")
    assert page.locator("td.model").first.inner_text() == "lenet"
    page.click("th:has-text('Test')")
    assert page.locator("td.model").first.inner_text() == "vgg16"
    page.click("#next")
    assert page.inner_text("#pager span") == "26 to 50 of 500"
    page.select_option("[name=model]", "alexnet")
    page.select_option("[name=type]", "int8")
    assert page.locator("#latency .ytick").count() == 18
    assert set(page.locator("td.model").all_inner_texts()) == {"alexnet"}


def test_results_that_lack_nearly_everything(show, data):
    failed = result(status="failed", error="out of memory", test_s=None, setup_s=None, first_s=None)
    page = show([failed], data / "ck-timer", data / "mlperf")
    assert drawn(page) == ["latency", "phases"]
    assert "system.json" in page.inner_text("#skipped")
    page.click("td:has-text('failed')")
    assert page.get_by_text("out of memory", exact=True).is_visible()


def test_a_detectors_quality_is_charted_by_its_own_metric(show):
    accuracy = {"count": 50, "dataset": "coco", "metrics": {"map": 0.27, "map50": 0.42}, "ci95": {"map": (0.22, 0.33)}}
    page = show([result(accuracy=accuracy)])
    assert traces(page, "accuracy")[0]["y"] == [0.27]
    assert "mAP 0.2700" in page.inner_text("tbody")


def test_an_empty_store(show):
    page = show([])
    assert (drawn(page), page.inner_text("#pager span")) == ([], "No results match.")


def test_counts_are_listed_and_drawn_as_counts_and_never_as_times(show):
    counted = {"test_s": None, "setup_s": None, "first_s": None, "system": {"emulated": True}}
    counted["counters"] = {"instructions": 1_283_000, "source": "emulator"}
    layers = [{"name": "conv", "op": "Conv", "share": 1, "instructions": 658_000}]
    page = show(
        [result(**counted), result(minute=1, kind="profile", profile={"method": "", "layers": layers}, **counted)]
    )
    listing = page.locator("#results").text_content()
    assert "1,283,000" in listing and "A count is not a time" in listing and "Test" not in listing
    assert traces(page, "layers")[0]["text"] == ["658,000"] and page.locator("#latency").is_hidden()
