"""The keyboard, and updates that do not get in the way."""

from harness import DashboardTest
from playwright.sync_api import expect


class Use(DashboardTest):
    def setUp(self):
        super().setUp()
        self.write(".loopx/registry.yaml", "goals: [{id: g}]")
        self.loopx("gate open --question 'Ship it?'")
        self.serve()
        self.visit("/goals/g")
        self.button = self.page.locator("#gate-1")
        self.questions = self.page.locator(".decision .lead")

    def test_a_gate_is_decided_by_keyboard_and_escape_returns_the_focus(self):
        keys = self.page.keyboard
        for _ in range(20):
            if self.page.evaluate("document.activeElement.id") != "gate-1":
                keys.press("Tab")
        for key in ["Enter", "Tab"]:
            keys.press(key)
        expect(self.page.get_by_label("Note")).to_be_focused()
        keys.press("Escape")
        expect(self.page.get_by_label("Note")).to_be_hidden()
        expect(self.button).to_be_focused()
        for key in ["Enter", "Tab", "Tab", "Enter"]:
            keys.press(key)
        expect(self.page.locator("main")).to_contain_text("gate-1 was approved")

    def test_an_update_waits_for_an_open_panel_and_keeps_the_focus(self):
        self.button.press("Enter")
        self.loopx("gate open --question 'And this?'")
        expect(self.page.locator("#stale")).to_be_visible()
        expect(self.questions).to_have_text(["Ship it?"])
        expect(self.page.get_by_label("Note")).to_be_visible()
        self.page.keyboard.press("Escape")
        expect(self.questions).to_have_text(["Ship it?", "And this?"])
        expect(self.button).to_be_focused()
        expect(self.page.locator("#stale")).to_be_hidden()

    def test_a_decision_is_not_swapped_under_the_pointer(self):
        self.button.hover()
        self.loopx("gate open --question 'Delete it all?'")
        self.loopx("gate approve --gate-id gate-1 --as-owner")
        expect(self.page.locator("#stale")).to_be_visible()
        expect(self.questions).to_have_text(["Ship it?"])
        self.button.click()
        self.press("Reject")
        expect(self.page.get_by_role("alert")).to_contain_text("changed since you")
        self.page.get_by_role("link", name="Look again").click()
        expect(self.questions).to_have_text(["Delete it all?"])

    def test_the_page_outlives_a_broken_registry_and_says_when_it_is_not_live(self):
        self.write(".loopx/registry.yaml", "goals: [{idd: g}]")
        expect(self.page.get_by_role("alert")).to_contain_text("line 1")
        self.write(".loopx/registry.yaml", "goals: [{id: g}]")
        expect(self.questions).to_have_text(["Ship it?"])
        self.server.terminate()
        expect(self.page.locator("#offline")).to_be_visible()
