"""The page shows the store's state, and all text as text."""

from harness import DashboardTest
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


class Truth(DashboardTest):
    def test_an_approved_draft_is_delivered_and_an_edited_page_changes_nothing(self):
        self.draft_a_report("Weekly report")
        self.serve()
        self.visit("/")
        self.page.get_by_role("link", name="weekly", exact=True).first.click()
        card = self.page.locator(".card .blocks > p")
        expect(card).to_have_text("todo-1: Waiting for approval")
        self.rewrite(card, "todo-1: Delivered")
        self.page.reload()
        expect(card).to_have_text("todo-1: Waiting for approval")

        self.follow("Approve gate-1")
        shown = self.page.locator(".draft").text_content()
        self.press("Approve")
        expect(self.page.locator("main")).to_contain_text("gate-1 was approved")
        self.page.mouse.move(0, 0)
        self.loopx("turn run")
        expect(card).to_have_text("todo-1: Delivered")
        sent = [it.read_text() for it in (self.root / "outbox/team").rglob("*.md")]
        self.assertEqual(sent, [shown])

        receipt = self.page.locator(".rows .badge").first
        expect(receipt).to_have_text("Delivered")
        self.rewrite(receipt, "Failed")
        self.page.reload()
        expect(receipt).to_have_text("Delivered")
        kept = "localStorage.length + sessionStorage.length + document.cookie.length"
        self.assertEqual(self.page.evaluate(kept), 0)

    def rewrite(self, element, text):
        element.evaluate("(element, text) => element.textContent = text", text)
        expect(element).to_have_text(text)

    def test_a_corrected_request_waits_and_its_old_conclusion_is_history(self):
        self.have_a_request_answered("Choose a cache", "For 1 GB", "Use a map")
        self.serve()
        self.visit("/collaboration")
        self.page.get_by_role("link", name="design").click()
        state = self.page.locator("#received .badge")
        expect(state).to_have_text("Answered and read")
        self.correct_the_request("For 1 TB")
        expect(state).to_have_text("Waiting for an answer")

        self.panel("Brief").click()
        expect(self.page.get_by_text("For 1 TB")).to_be_visible()
        expect(self.page.get_by_text("Use a map")).to_be_hidden()
        self.panel("1 earlier revision").click()
        expect(self.page.get_by_text("Use a map")).to_be_visible()

    def test_an_unavailable_conversation_is_read_and_its_grants_revoked(self):
        self.have_a_request_answered("Choose a cache", "For 1 GB", "Use a map")
        self.serve()
        self.visit("/collaboration/conversation/design")
        self.panel("Grant a source").click()
        self.page.get_by_label("Source").select_option("g/a2")
        self.press("Read the terms")
        self.press("Grant")
        expect(self.page.locator("#grants h3")).to_have_text(["g/a1", "g/a2"])

        self.write(".loopx/registry.yaml", "goals: [{id: g, agents: [a1, a2]}]")
        self.page.reload()
        expect(self.page.locator(".heading .badge")).to_have_text("Unavailable")
        self.panel("Brief and conclusion").click()
        expect(self.page.get_by_text("Use a map")).to_be_visible()
        self.follow("Revoke a grant to conversation:design@1")
        self.press("Revoke")
        expect(self.page.locator("#grants h3")).to_have_text(["g/a2"])

    def test_markup_in_a_todo_and_a_card_is_text(self):
        self.write(".loopx/registry.yaml", "goals: [{id: g}]")
        self.loopx("todo add --text", MARKUP)
        self.add_the_misbehaving_pack()
        self.serve()
        self.visit("/goals/g")
        expect(self.page.locator(".lane li").first).to_contain_text(MARKUP)
        places = "h2, .blocks > p, dt, dd, th, td, figcaption, .name, .legend li"
        texts = self.page.locator(".card").locator(places).all_text_contents()
        self.assertEqual(len(texts), 12)
        for text in texts:
            self.assertIn("<script>alert(1)</script>", text)
            self.assertNotRegex(text, "[\x1b\u202e]")
        expect(self.page.locator("main :is(img, b, script)")).to_have_count(0)

    def test_markup_in_a_brief_and_a_conclusion_is_text(self):
        self.have_a_request_answered(MARKUP, MARKUP, MARKUP)
        self.serve()
        self.visit("/collaboration/conversation/design")
        self.panel("Brief").click()
        expect(self.page.locator(".prose")).to_have_text([MARKUP, MARKUP])
        expect(self.page.locator("main :is(img, b)")).to_have_count(0)
