"""Every page fits a desktop and a phone. With SCREENSHOTS=FOLDER, each is saved."""

import os
import shutil
from pathlib import Path

from harness import DashboardTest

CHINESE = "请在周五之前核对第三季度的实验结果，并说明为什么更大的模型在留出集上更好。"
LONG = f"Check the quarterly figures {CHINESE * 2} and {'unbroken' * 9}"
TABS = ["", "/decisions", "/todos", "/jobs", "/turns", "/authority"]

MEASURE = """() => {
  document.querySelectorAll("details").forEach((panel) => panel.open = true);
  const prose = "main :is(p, dd, td, .draft):not(.meta, .small, .x-label, .y-label)";
  const size = (element) => parseFloat(getComputedStyle(element).fontSize);
  return {
    prose: Math.min(...[...document.querySelectorAll(prose)].map(size)),
    dark: getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128,
  };
}"""


class Layout(DashboardTest):
    def check(self, name, path, query=""):
        for width, scheme in [(1280, "light"), (390, "dark")]:
            self.page.set_viewport_size({"width": width, "height": 800})
            self.page.emulate_media(color_scheme=scheme)
            self.visit(path, query)
            found = self.page.evaluate(MEASURE)
            with self.subTest(name=name, width=width):
                self.check_fit(name)
                self.assertGreaterEqual(found["prose"], 16)
                self.assertEqual(found["dark"], scheme == "dark")

    def test_a_goals_pages(self):
        self.draft_a_report("Last week's report")
        self.loopx("gate approve --gate-id gate-1 --as-owner --note", CHINESE)
        self.loopx("turn run")
        self.loopx("todo add --pack document_delivery --text", LONG)
        self.loopx("turn run --executor writer")
        self.loopx("todo add --validation review_packet --text", CHINESE)
        work = f"seq 99; echo {LONG} | tee notes.txt"
        self.loopx("turn run --turn-id t1 -- sh -c", work, ok=False)
        self.add_the_misbehaving_pack()
        self.loopx("misbehaving put --goal-id weekly --key k", ok=False)
        self.serve()
        self.check("home", "/")
        self.check("turn", "/turns/t1")
        self.check("todo", "/todos/todo-2")
        self.check("edit", "/todos/todo-2/edit")
        self.check("draft", "/decide", "&act=approve_gate&id=gate-2")
        self.check("error", "/goals/weekli")
        for tab in TABS:
            self.check(f"goal{tab}", f"/goals/weekly{tab}")

    def test_the_digits_study(self):
        self.root = Path(self.loopx("demo")["project"])
        self.addCleanup(shutil.rmtree, self.root)
        self.serve()
        self.check("digits", "/goals/digits")
        self.assertEqual(self.page.locator(".estimate").count(), 2)
        self.assertEqual(self.page.locator("polyline").count(), 2)
        if folder := os.environ.get("SCREENSHOTS"):
            self.save_picture(Path(folder, "dashboard.png"), "/goals/digits", ".card")
            self.save_picture(Path(folder, "console.png"), "/", "#goals")

    def save_picture(self, file, path, last):
        """One of docs/images: the page down to its element `last`."""
        self.page.set_viewport_size({"width": 1160, "height": 800})
        self.page.emulate_media(color_scheme="light")
        self.visit(path)
        card = self.page.locator(last).bounding_box()
        clip = {
            "x": 0,
            "y": 0,
            "width": 1160,
            "height": card["y"] + card["height"] + 20,
        }
        self.page.screenshot(path=file, full_page=True, clip=clip)

    def test_collaboration(self):
        self.have_a_request_answered(CHINESE, f"{LONG}\n\n{CHINESE * 4}", LONG)
        self.correct_the_request(CHINESE)
        self.request("second", "Review the retry policy", LONG)
        self.serve()
        self.check("recipients", "/collaboration")
        self.check("conversation", "/collaboration/conversation/design")
        self.loopx("provider disable chat --as-owner")
        self.check("unavailable", "/collaboration/conversation/design")
