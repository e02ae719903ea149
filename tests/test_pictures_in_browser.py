"""Pages in headless Chromium. `opened` fails a test on any request, error or warning."""

import itertools

import pyarrow as pa
import pytest
from browsing import CHROMIUM, chromium, opened
from conftest import ROOT
from playwright.sync_api import expect

import duckmine

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install chromium to test pages in a browser")

MARKUP, EXPRESSION = "</script><b>x", "a.b[0]\\\"'+warn(1)+'"
AWKWARD = [MARKUP, EXPRESSION, "constructor", "__proto__", "<!-- $title"]


@pytest.fixture(scope="module")
def con():
    with duckmine.connect() as connection:
        for name in ("receipts", "customers"):
            connection.read_csv(str(ROOT / "examples" / f"{name}.csv")).create(name)
        yield connection


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    def open_page(page):
        page.save(tmp_path / "page.html")
        return opened(browser, tmp_path / "page.html")

    return open_page


def figure(tab, title):
    return tab.locator("figure").filter(has=tab.locator("h2", has_text=title))


def drawn(scope):
    return [text.rstrip("\u200b") for text in scope.locator("svg.marks text").all_text_contents()]


def column(tab, number):
    return tab.locator(f"tbody td:nth-child({number})").all_text_contents()


def test_the_controls_of_rules(con, show):
    rules = duckmine.rules("receipts", "receipt", "product", con=con)
    with show(rules.plot()) as tab:
        best = [rule for (rule,) in rules.order("lift DESC, count DESC, rule").select("rule").fetchall()]
        assert column(tab, 1) == best[:15]
        tab.get_by_role("button", name="Next").click()
        assert column(tab, 1) == best[15:30]
        tab.get_by_role("button", name="count").click()
        assert column(tab, 2)[0] == str(rules.max("count").fetchall()[0][0])
        tab.get_by_role("searchbox").fill("TONIC gin")
        assert sorted(column(tab, 1)) == sorted(rule for rule in best if "gin" in rule and "tonic" in rule)

        network = figure(tab, "Which items lead").locator(".role-mark")
        network.get_by_text("gin", exact=True).hover()
        expect(network.get_by_text("sugar")).to_have_attribute("opacity", "0.12")
        expect(network.get_by_text("tonic water")).to_have_attribute("opacity", "1")

        dot = figure(tab, "How common").locator(".role-mark.mark-symbol path").last
        dot.hover(force=True)
        expect(tab.locator("#vg-tooltip-element")).to_contain_text(best[0])
        before = drawn(figure(tab, "How common"))
        tab.keyboard.down("Shift")
        tab.mouse.wheel(0, -600)
        expect(figure(tab, "How common").locator("svg.marks text")).not_to_have_text(before)
        tab.keyboard.up("Shift")

        figure(tab, "How common").locator("summary").click()
        with tab.expect_download() as download:
            figure(tab, "How common").get_by_text("Save as PNG").click(delay=500)
        assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_100_000_rules_are_shown_in_part_and_no_names_overlap(con, show):
    rules = con.sql("""
        SELECT ['A LONG PRODUCT NAME ' || i % 997] AS antecedent, ['ANOTHER, WIDER NAME ' || i % 101] AS consequent,
            antecedent[1] || ' => ' || consequent[1] AS rule, 10 + i % 900 AS count, count / 1e5 AS support,
            0.5 + i % 499 / 1e3 AS confidence, 1 + i / 1e3 AS lift, 'inf'::DOUBLE AS conviction
        FROM range(100000) t(i)""")
    page = duckmine.plot(rules)
    assert len(page.html) < 4_000_000 and all("Showing only" in each.caption for each in page.figures)
    with show(page) as tab:
        assert tab.get_by_role("status").inner_text() == "1 to 15 of 20,000; 80,000 more are not in this page"
        assert set(column(tab, 6)) == {"∞"}
        names = figure(tab, "Which items lead").locator(".role-mark text")
        boxes = names.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
        assert len(boxes) > 20
        for a, b in itertools.combinations(boxes, 2):
            assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]


def test_a_large_tree_folds_and_unfolds(con, show):
    rows = "SELECT hash(i, 1) % 997 AS a, hash(i, 2) % 991 AS b, hash(i) % 2 = 0 AS y FROM range(12000) t(i)"
    model = duckmine.tree(rows, "y", prune=False, con=con)
    with show(model.plot()) as tab:
        expect(figure(tab, "How the tree")).to_contain_text(
            f"5,000 nodes with most rows, of {2 * len(model.describe()) - 1:,}"
        )

        lines = tab.locator(".node:not(.heading)").count
        assert 15 < lines() < 30
        tab.get_by_role("button", name="Fold all", exact=True).click()
        assert lines() == 3
        total, *halves = (
            int(n.replace(",", "")) for n in tab.locator(".node:not(.heading) .number").all_text_contents()
        )
        assert total == sum(halves) == 12000
        tab.locator("button.node").nth(1).click()
        assert lines() == 5
        tab.get_by_role("button", name="Unfold all").click()
        assert lines() == 5000


def test_a_trees_columns_line_up_at_a_notebooks_width(con, show):
    with show(duckmine.tree("customers", "churned", max_depth=6, prune=False, con=con).plot()) as tab:
        tab.set_viewport_size({"width": 800, "height": 900})
        tab.get_by_role("button", name="Unfold all").click()
        [edge] = {cell.bounding_box()["x"] for cell in tab.locator(".node .number").all()}
        assert edge < 700


def test_lists_choose_a_maps_column_and_a_forecasts_series(con, show):
    model = duckmine.som("customers", width=3, height=2, features=["age", "months"], con=con)
    with show(model.plot("customers")) as tab:
        for name in ("age", "months"):
            tab.locator("select").select_option(label=name)
            profiles = model.describe().filter(f"kind = 'profile' AND description LIKE '{name}%'").fetchall()
            cells = figure(tab, "A column").locator(".role-mark text")
            expect(cells).to_have_text([f"{row[-1]:.3g}" for row in profiles])

    rows = pa.table(
        {"t": [*range(20)] * 2, "v": [*range(20), *range(5000, 5020)], MARKUP: AWKWARD[:1] * 20 + AWKWARD[1:2] * 20}
    )
    with show(duckmine.forecast(rows, "t", "v", 3, MARKUP, method="naive", history=9, con=con).plot()) as tab:
        assert "5,01" in "".join(drawn(tab)) and tab.locator(".role-mark.mark-symbol path").count() == 9 + 3
        tab.locator("select").select_option(label=MARKUP)
        expect(tab.locator("svg.marks")).not_to_contain_text("5,01")
        assert tab.locator("b").count() == 0


def test_awkward_items_stay_text(con, show):
    baskets = pa.table({"items": [AWKWARD[:2], AWKWARD[1:], AWKWARD[2:], AWKWARD] * 5, EXPRESSION: [MARKUP] * 20})
    for result in (
        duckmine.rules(baskets, item="items", group_by=EXPRESSION, con=con),
        duckmine.cooccurrence(baskets, item="items", con=con),
        duckmine.itemsets(baskets, item="items", con=con),
    ):
        with show(result.plot()) as tab:
            assert set(AWKWARD) <= set(drawn(tab)) and tab.locator("b").count() == 0
            assert MARKUP in tab.locator("table").inner_text()


@pytest.mark.parametrize("method", ["tree", "rule_classifier", "knn", "mlp", "boost", "kmeans"])
def test_awkward_columns_and_labels_stay_text(con, show, method):
    numbers = [*range(200)]
    rows = pa.table({"__proto__": [n % 5 + n / 999 for n in numbers], MARKUP: AWKWARD * 40, EXPRESSION: AWKWARD * 40})
    if method == "boost":
        rows = rows.set_column(2, EXPRESSION, [[n % 5 * 1.5 for n in numbers]])
    options = {"k": 5} if method == "kmeans" else {"target": EXPRESSION}
    with show(getattr(duckmine, method)(rows, **options, con=con).plot(rows)) as tab:
        assert {"__proto__", MARKUP} <= set(drawn(figure(tab, "Which columns")))
        assert tab.locator("b").count() == tab.locator(".fact").count()
        if method == "boost":
            assert f"Estimated {EXPRESSION}" in drawn(tab)
        elif method != "kmeans":
            assert tab.title().endswith(EXPRESSION) and set(AWKWARD) <= set(drawn(figure(tab, "ROC")))
            assert drawn(figure(tab, "Confusion")).count("40") == 5
            assert figure(tab, "ROC").locator(".role-mark.mark-line path[stroke-width='2']").count() == 5


def test_the_other_pages_draw_every_figure(con, show):
    one_leaf = "SELECT 1.5 AS y, i AS x FROM range(9) t(i)"
    for page in (
        duckmine.choose_k("customers", max_k=4, features=["age", "months"], con=con).plot(),
        duckmine.cross_validate("customers", "tree", "churned", folds=2, options={"prune": False}, con=con).plot(),
        duckmine.hierarchical("FROM customers LIMIT 99", k=3, con=con).plot(),
        duckmine.generalized_rules("receipts", "receipt", "product", con=con).plot(),
        duckmine.recommender("receipts", "receipt", "product", con=con).plot(),
        duckmine.forecast("customers", "joined", "lines", 1, step="month", method="naive", con=con).plot(),
        duckmine.tree(one_leaf, "y", con=con).plot(one_leaf),
    ):
        with show(page) as tab:
            assert (
                tab.locator("figure:has(.role-mark path, .role-mark line, td, .leaf)").count() == len(page.figures) > 0
            )


def test_a_notebook_shows_pages_in_frames(con, browser, tmp_path):
    page = duckmine.cooccurrence(pa.table({"items": [AWKWARD]}), item="items", con=con).plot()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{page._repr_html_()}", encoding="utf-8")
    with opened(browser, tmp_path / "notebook.html") as tab:
        assert MARKUP in drawn(tab.frames[1]) and tab.locator("b, figure").count() == 0
