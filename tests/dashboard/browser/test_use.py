"""Updates that do not get in the way, and decisions on what has changed."""

from harness import DashboardTest
from playwright.sync_api import expect


class Use(DashboardTest):
    def setUp(self):
        super().setUp()
        self.write(".loopx/registry.yaml", "goals: [{id: g, agents: [a1, a2]}]")
        self.loopx("gate open --question 'Ship it?'")
        self.serve()
        self.visit("/goals/g")
        self.button = self.page.get_by_role("link", name="Reject gate-1")
        self.questions = self.page.locator(".decision .lead")

    def test_an_update_keeps_the_focus(self):
        self.tab_to(self.button)
        self.loopx("gate open --question 'And this?'")
        expect(self.questions).to_have_text(["Ship it?", "And this?"])
        expect(self.button).to_be_focused()

    def test_an_update_waits_for_an_open_panel_which_escape_closes(self):
        self.visit("/collaboration/agent/g/a2")
        self.panel("Grant a source").press("Enter")
        self.page.keyboard.press("Tab")
        self.loopx("conversation grant --from g/a1 --to agent:g/a2 --as-owner")
        expect(self.page.locator("#stale")).to_be_visible()
        expect(self.page.get_by_label("Source")).to_be_focused()
        self.page.keyboard.press("Escape")
        expect(self.panel("Grant a source")).to_be_focused()

    def test_a_decision_is_not_swapped_under_the_pointer(self):
        self.button.hover()
        self.loopx("gate open --question 'Delete it all?'")
        self.loopx("gate approve --gate-id gate-1 --as-owner")
        expect(self.page.locator("#stale")).to_be_visible()
        expect(self.questions).to_have_text(["Ship it?"])

    def test_a_gate_that_was_decided_meanwhile_is_not_decided_again(self):
        self.button.click()
        self.page.get_by_label("Note").fill("Not before\nFriday")
        self.loopx("gate approve --gate-id gate-1 --as-owner")
        self.press("Reject")
        expect(self.page.get_by_role("alert")).to_contain_text("changed since you")
        expect(self.page.get_by_label("Note")).to_have_value("Not before\nFriday")
        self.check_fit("conflict")
        self.assertEqual(self.loopx("gate list")["gates"][0]["status"], "approved")

    def test_the_page_outlives_a_broken_registry_and_says_when_it_is_not_live(self):
        self.write(".loopx/registry.yaml", "goals: [{idd: g}]")
        expect(self.page.get_by_role("alert")).to_contain_text("line 1")
        self.write(".loopx/registry.yaml", "goals: [{id: g}]")
        expect(self.questions).to_have_text(["Ship it?"])
        self.server.terminate()
        expect(self.page.locator("#offline")).to_be_visible()
