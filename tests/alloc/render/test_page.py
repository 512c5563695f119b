"""The pages of `alloc run` and `alloc compare`, driven in Chromium."""

import json
import re

import networkx
import pytest

import alloc
from alloc.render import allocation_page, pictures
from alloc.render.frames import Film
from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.commands import CASES, command, report
from tests.support.subjects import HEURISTICS, HOSTILE, RELOADS, hostile_program, subjects

# ruff: noqa: F811
SNAPSHOTS = """() => decks[deck].frames.map(() => {
    const all = (selector) => [...document.querySelectorAll(selector)]
        .filter((e) => e.checkVisibility({visibilityProperty: true}));
    const labels = all(".node").map((node) => [...node.querySelectorAll("text")]
        .filter((text) => getComputedStyle(text).visibility === "visible").map((text) => text.textContent));
    const held = all(".held .chip").map((e) => e.textContent);
    const seen = {held, labels, code: all(".listing .spill-code").length};
    document.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
    return seen;
})"""


def html(*words, status=0):
    return command("alloc", *words, "--format", "html", status=status).stdout


def test_the_stack_fills_and_empties_and_spill_code_appears(visit):
    page = visit(html("run", RELOADS, "-k", 2))
    steps = report("alloc", "run", RELOADS, "-k", 2, "--steps")[0]["steps"]
    *seen, _ = page.evaluate(SNAPSHOTS)
    assert [frame["held"] for frame in seen] == [step["stack"][::-1] for step in steps]
    assert {(step["round"], frame["code"]) for step, frame in zip(steps, seen)} == {
        (1, 0),
        (2, 2),
        (3, 4),
        (4, 6),
    }
    for step, before, after in zip(steps[1:], seen, seen[1:]):
        if step["kind"] in ("select", "spill"):
            assert step["nodes"] in before["labels"]
            assert [*step["nodes"], step["register"] or "spill"] in after["labels"]
    assert page.locator(".result h2").all_inner_texts() == ["briggs: cost 6", "the optimum: cost 4"]
    assert "costs 2 more than the optimum" in page.inner_text("#caption")
    page.keyboard.press("Home")
    assert page.locator(".result:visible").count() == 0
    page.click("#next")
    assert page.locator(".held .chip").all_inner_texts() == ["d"]


def test_a_bar_keeps_its_register_until_it_is_spilled(visit, save):
    file = save("p.tac", "read a\nread b\nread c\nprint c\nprint b\nprint a\n")
    seen = visit(html("run", file, "-k", 2, "--method", "linear-scan"), "dark").evaluate(SNAPSHOTS)
    assert [frame["labels"][0] for frame in seen[:4]] == [[], ["r0"], ["r0"], ["spill"]]
    assert seen[2]["held"] == ["b r1", "a r0"]


def test_a_register_is_a_color(visit):
    page = visit(html("run", CASES / "appel-11.1.tac", "-k", 4, "--method", "irc"))
    fills = "nodes => nodes.map(n => [n.lastElementChild.textContent, getComputedStyle(n.children[0]).fill])"
    assert len({fill for _, fill in page.eval_on_selector_all(".g1 .node", fills)}) == 1
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    pairs = set(map(tuple, page.eval_on_selector_all(".g1 .node", fills)))
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 4
    assert page.locator('.edge[data-state="joined"]').count() == 2
    assert page.evaluate("[...document.querySelectorAll('html, .pane')].every(e => e.scrollHeight <= e.clientHeight)")


def test_the_comparison(visit):
    page = visit(html("compare", CASES / "appel-11.1.tac", "-k", 3))
    assert page.locator(".result h2:visible").all_inner_texts() == ["briggs: cost 1", "the optimum: cost 1"]
    page.keyboard.press("End")
    assert page.locator(".result h2:visible").all_inner_texts() == [
        "linear-scan: cost 8",
        "the optimum: cost 1",
    ]
    page.select_option("#deck", label="irc, step by step")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#caption").startswith("simplify")


@pytest.mark.parametrize("words", [["run"], ["run", "--method", "linear-scan"], ["compare"]])
def test_hostile_names_stay_text(words, visit, save):
    page = visit(html(*words, save("p.tac", hostile_program()), "-k", 3))
    page.evaluate(SNAPSHOTS)
    shown = set(page.locator(".result .node text:first-of-type").all_text_contents())
    assert shown == {"x", *(name.replace("\x1b", "\\x1b") for name in HOSTILE)}
    assert (page.locator("script").count(), page.locator("b").count()) == (2, 0)


@pytest.mark.parametrize("method", HEURISTICS)
def test_frames_agree_with_the_steps(method):
    """The page works out degrees, costs and places by itself, to show them beside the trace's."""
    for subject in subjects(30):
        run = alloc.steps(subject, 3, method)
        for round in run.rounds:
            film = Film(run, round, pictures.fills(run.allocation.problem, 3))
            frames = [frame for frame in film.frames() if " test of " not in frame.caption[0]]
            for step, frame in zip(round.steps, frames, strict=True):
                if step.kind == "candidate" and (found := re.search(r"cost (\d+), degree (\d+)", step.reason)):
                    assert f" {step.names[0]} {found[1]}/{found[2]}" in frame.caption[-1]
        at = run.allocation.locations
        assert film.places == {n: "spill" if at[n][0] == "s" else at[n] for n in round.graph.neighbors}


def test_optimal_is_said_only_with_a_proof():
    graph = networkx.mycielski_graph(5)
    page = alloc.report(alloc.compare(graph, 4, methods=["briggs"], timeout=0), "html")
    assert "the best found" in page and not re.search("is optimal|proved optimal|the optimum: ", page)


def test_a_users_invalid_answer_is_shown():
    def careless(graph, k):
        return dict.fromkeys(graph, 0)

    page = alloc.report(alloc.compare(networkx.path_graph(2), 2, methods=[], allocators=[careless]), "html")
    assert "careless is not valid" in page and "interfere, but share r0" in page


def test_large_inputs_get_a_summary(save, monkeypatch):
    data = networkx.node_link_data(networkx.path_graph(3000), edges="edges")
    page = html("run", save("g.json", json.dumps(data)), "-k", 2)
    assert "too large to draw: 3,000 nodes (the limit is 64)" in page and len(page) < 40_000
    monkeypatch.setattr(allocation_page, "BUDGET", 100)
    page = html("run", save("p.tac", "func f(p) { return p }\nfunc g(q) { return q }\n"), "-k", 2)
    assert (page.count("The page is full"), page.count("<h2>Stack")) == (1, 1)


def test_a_file_that_fails_does_not_cost_the_page(save):
    done = command(
        "alloc", "compare", RELOADS, save("bad.tac", "goto nowhere\n"), "-k", 2, "--format", "html", status=2
    )
    assert "bad.tac:1" in done.stderr and "bad.tac:1" in done.stdout
