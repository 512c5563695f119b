"""The page of `dataflow run --format html`, in Chromium."""

import dataflow
from dataflow.teach.generate import random_program
from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.commands import CASES, EXAMPLES, command
from tests.support.hostile import HOSTILE, NAMES

# ruff: noqa: F811


def html(spec, file, *more):
    return command("dataflow", "run", spec, file, "--format", "html", *more).stdout


def press(page, key, times=1):
    for _ in range(times):
        page.keyboard.press(key)


def marked(page, selector, mark):
    return page.locator(f".deck:visible {selector}[data-mark={mark}]")


def test_the_arrow_keys_step_through_the_dragon_books_table(visit):
    page = visit(html("reaching_definitions", CASES / "dragon-9.13.tac", "--order", "text", "--bits"))

    def outs():
        return [page.text_content(f".OUT{n}") for n in range(4)]

    press(page, "ArrowLeft")
    assert outs() == ["0000000"] * 4
    press(page, "ArrowRight", 4)
    assert outs() == ["1110000", "0011100", "0001110", "0010111"]
    press(page, "ArrowRight", 3)
    assert "Pass 2, B2: OUT changes." in page.inner_text("#caption")
    assert page.locator(".OUT1 .added").count() == page.locator(".facts td:last-child .added").count() == 1
    assert marked(page, ".node", "current").locator("text").text_content() == "B2"
    press(page, "ArrowLeft", 5)
    assert outs() == ["1110000", "0011100", "0000000", "0000000"]
    page.click("#last")
    press(page, "ArrowRight")
    assert outs() == ["1110000", "0011110", "0001110", "0010111"]
    assert page.inner_text("#position") == "17 / 17"


def test_clicking_a_fact_lights_up_its_path(visit):
    page = visit(html("liveness", EXAMPLES / "squares.tac"))
    press(page, "End")
    page.locator(".OUT3").get_by_text("s", exact=True).click()
    assert "s is live after B4" in page.inner_text("#caption")
    assert marked(page, ".code tr", "path").locator(".number").all_inner_texts() == ["7", "15", "16"]
    assert marked(page, ".code tr", "good").locator(".number").all_inner_texts() == ["18"]
    assert marked(page, ".edge", "path").count() == 3
    absent = page.locator(".IN3").get_by_text("t", exact=True)
    assert not absent.is_visible()
    page.check("#absent")
    absent.click()
    assert "t is not live before B4" in page.inner_text("#caption")
    assert marked(page, ".code tr", "bad").locator(".number").all_inner_texts() == ["12"]
    press(page, "Escape")
    assert page.locator("[data-mark]").count() == 0


def test_it_fits_a_projector_in_light_and_dark(visit):
    page = visit(html("intervals", EXAMPLES / "squares.tac"), "dark")

    def brightness():
        color = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(color.removeprefix("rgb(").split(",")[0])

    assert brightness() < 60
    press(page, "t")
    assert brightness() > 200
    press(page, "End")
    assert "i: [0, MAX]" in page.inner_text(".IN1")
    size = page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert size == [1280, 720]
    assert page.evaluate("[...document.querySelectorAll('.pane')].every(p => p.scrollWidth <= p.clientWidth)")


def test_names_stay_text_and_each_function_has_its_own_steps(visit, save):
    attack = "<img src=x onerror=alert(1)>"
    source = f"func first() {{\nreturn a\n}}\nfunc `{attack}`() {{\n{HOSTILE}return `{attack}`\n}}"
    page = visit(html("liveness", save("names.tac", source)))
    page.select_option("#deck", label=attack)
    press(page, "End")
    chips = page.locator(".deck:visible .IN0 .kept")
    assert sorted(chips.all_inner_texts()) == sorted([*NAMES, attack])
    chips.get_by_text("</script>").click()
    assert "</script> is live before L</script>" in page.inner_text("#caption")
    assert page.locator("img").count() == 0
    page.select_option("#deck", label="first")
    assert page.inner_text("#position") == "1 / 4"


def test_a_large_function_gets_a_summary(visit):
    result = dataflow.solve("reaching_definitions", random_program(1, 600, 40)["main"])
    text = dataflow.report(result, "html")
    assert len(result.cfg) > 200
    assert len(text) < 100_000
    assert "in summary" in visit(text).inner_text("#caption")
    assert len(result._repr_html_()) < 100_000
