"""A scratch project, its console, and a page of headless Chromium."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

REPOSITORY = Path(__file__).resolve().parents[3]
LOOPX = os.environ["LOOPX"]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")).resolve()
QUIET = ["--disable-background-networking", "--disable-component-update"]
# Compiling a pack takes a debug build many seconds on a busy machine.
PATIENCE_MS = int(os.environ.get("PATIENCE_MS", "180000"))

CHAT = """
executors:
  chat: {command: [cat, answer.json]}
"""


class DashboardTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        chromium = shutil.which("chromium")
        cls.browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        cls.addClassCleanup(cls.browser.close)
        expect.set_options(timeout=PATIENCE_MS)

    def setUp(self):
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root = home / "project"
        self.root.mkdir()
        self.env = os.environ | {
            "XDG_STATE_HOME": str(home / "state"),
            "XDG_CACHE_HOME": str(TARGET / "tmp/cache"),
        }
        self.env.pop("LOOPX_AGENT_ID", None)
        self.page = self.browser.new_page(viewport={"width": 1280, "height": 900})
        self.addCleanup(self.page.close)
        self.page.set_default_timeout(PATIENCE_MS)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error.message))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.on("console", self.note_violation)

    def tearDown(self):
        self.assertEqual(self.faults, [])

    def note_violation(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def start(self, line, *more, stderr=None):
        return subprocess.Popen(
            [LOOPX, "--format", "json", *shlex.split(line), *more],
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )

    def loopx(self, line, *more, ok=True):
        reply = json.loads(self.start(line, *more).communicate()[0])
        self.assertEqual(reply["ok"], ok, f"{line}: {reply}")
        return reply

    def serve(self):
        self.server = self.enterContext(self.start("serve --as-owner"))
        self.addCleanup(self.server.terminate)
        url = json.loads(self.server.stdout.readline())["url"]
        self.origin, self.query = url.split("/?")

    def visit(self, path, query=""):
        self.page.goto(f"{self.origin}{path}?{self.query}{query}")

    def panel(self, label):
        return self.page.locator("summary", has_text=label)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def tab_to(self, control):
        """Reaches a control as someone without a pointer does."""
        for _ in range(80):
            if control.first.evaluate("(it) => it === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        self.fail(f"the Tab key does not reach {control}")

    def enter(self, role, name):
        self.tab_to(self.page.get_by_role(role, name=name, exact=True))
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def use_a_phone_in_the_dark(self):
        self.page.set_viewport_size({"width": 390, "height": 800})
        self.page.emulate_media(color_scheme="dark")

    def check_fit(self, name):
        """The page needs no sideways scrolling. With SCREENSHOTS=FOLDER, it is saved."""
        width = self.page.viewport_size["width"]
        if folder := os.environ.get("SCREENSHOTS"):
            file = Path(folder, f"{name.replace('/', '-')}-{width}.png")
            self.page.screenshot(path=file, full_page=True)
        found = self.page.evaluate("document.documentElement.scrollWidth")
        self.assertEqual(found, width, name)

    def terms_on_a_terminal(self, line):
        """What the command asks the owner, who says no."""
        ours, theirs = pty.openpty()
        command = [LOOPX, *shlex.split(line)]
        with subprocess.Popen(
            command, cwd=self.root, env=self.env, stdin=theirs, stderr=theirs
        ):
            os.close(theirs)
            asked = b""
            while b"[y/N]" not in asked:
                asked += os.read(ours, 4096)
            os.write(ours, b"n\n")
        os.close(ours)
        return asked.decode().replace("\r\n", "\n").split("\nDo you confirm")[0]

    def decide(self, title, button, line, done):
        """Decides by keyboard, on the terms that the command `line` has too."""
        self.enter("link", title)
        terms = self.page.locator("#terms").text_content()
        self.assertEqual(terms, self.terms_on_a_terminal(line))
        self.check_fit(f"decide {title}")
        self.enter("button", button)
        expect(self.page.locator("main > .notice").first).to_contain_text(done)

    def draft_a_todo(self, text, goal="g"):
        """An agent replaces a checked todo with an unchecked one, which is a draft."""
        added = self.loopx(
            f"todo add --goal-id {goal} --validation-command true --text x"
        )
        which = f"--todo-id {added['todo']['todo_id']} --validation-command :"
        reply = self.loopx(f"todo supersede --agent-id a1 {which} --text", text)
        return reply["todo"]["successor"]

    def status_of(self, todo_id):
        return self.loopx(f"todo show --todo-id {todo_id}")["todo"]["status"]

    def draft_a_report(self, text):
        """The document delivery example, up to its gate."""
        example = REPOSITORY / "examples/document-delivery"
        self.write(".loopx/registry.yaml", (example / "registry.yaml").read_text())
        shutil.copy(example / "write_report.py", self.root)
        for name in ["writer", "outbox"]:
            self.loopx(f"provider install {name} --as-owner")
            self.loopx(f"provider enable {name} --as-owner")
        self.loopx("todo add --pack document_delivery --text", text)
        self.loopx("turn run --executor writer")

    def have_a_request_answered(self, purpose, brief, conclusion):
        """Agent g/a1 asks the conversation `design`, and reads its answer."""
        self.write(".loopx/registry.yaml", "goals: [{id: g, agents: [a1, a2]}]" + CHAT)
        answer = {"decision": "adopt", "conclusion": conclusion}
        self.write("answer.json", json.dumps(answer))
        self.loopx("provider install chat --as-owner")
        bind = "--conversation-id design --thread-id t-1 --executor chat --topic"
        self.loopx(f"conversation add --as-owner {bind}", purpose)
        self.loopx("conversation grant --from g/a1 --to conversation:design --as-owner")
        self.request("first", purpose, brief)
        self.loopx("conversation run --conversation-id design")
        self.loopx("inbox read --agent-id a1 --request-id request-1")

    def request(self, operation, purpose, brief):
        ask = f"--agent-id a1 --to conversation:design@1 --operation-id {operation}"
        self.loopx(f"inbox request {ask} --purpose", purpose, "--brief", brief)

    def correct_the_request(self, brief):
        which = "--agent-id a1 --request-id request-1 --operation-id correction"
        self.loopx(f"inbox revise {which} --brief", brief)

    def add_the_misbehaving_pack(self):
        """Every string of its card and its lanes is markup."""
        shutil.copy(TARGET / "packs/wasm32-wasip2/release/misbehaving.wasm", self.root)
        self.loopx("pack add misbehaving.wasm --as-owner")
        self.loopx("pack enable misbehaving --autonomy advisory --as-owner")
