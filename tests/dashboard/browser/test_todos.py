"""Adding, editing and finding todos."""

from harness import DashboardTest
from playwright.sync_api import expect


class Todos(DashboardTest):
    def setUp(self):
        super().setUp()
        self.write(".loopx/registry.yaml", "goals: [{id: g}]")
        self.serve()
        self.text = self.page.get_by_label("Text (only")

    def stored(self, todo_id="todo-1"):
        return self.loopx(f"todo show --todo-id {todo_id}")["todo"]

    def type_in(self, field, text):
        self.tab_to(field)
        self.page.keyboard.type(text)

    def test_a_refused_todo_keeps_what_was_typed(self):
        self.visit("/goals/g/todos")
        self.follow("Add a todo")
        self.text.fill("\nFix the parser\n\n  <b>详情</b>")
        self.page.get_by_label("Priority").select_option("P0")
        self.page.get_by_label("Shell command").fill('test "a" = a')
        self.page.get_by_label("Waits for").fill("todo-9")
        self.press("Add")
        expect(self.page.get_by_role("alert")).to_contain_text("no todo todo-9")
        self.check_fit("refused")
        self.page.get_by_label("Waits for").fill("")
        self.press("Add")
        expect(self.page.locator("main")).to_contain_text('test "a" = a')
        todo = self.stored()
        self.assertEqual(todo["text"], "\nFix the parser\n\n  <b>详情</b>")
        self.assertEqual(todo["priority"], "P0")

    def test_editing_the_priority_changes_no_byte_of_the_text(self):
        texts = ["\nA\nB\n", "A\r\nB\r\n", "A\r\nB\nC\rD", "A\n\x1b[1m\u202eB\t "]
        for number, text in enumerate(texts, 1):
            self.loopx("todo add --text", text)
            self.visit(f"/todos/todo-{number}/edit")
            warning = self.page.get_by_text("this form cannot hold")
            expect(warning).to_have_count(int(number > 2))
            self.page.get_by_label("Priority").select_option("P1")
            self.enter("button", "Save")
            todo = self.stored(f"todo-{number}")
            self.assertEqual((todo["text"], todo["priority"]), (text, "P1"))

    def test_an_edit_that_met_another_is_saved_at_the_second_try(self):
        self.loopx("todo add --text First")
        self.visit("/todos/todo-1/edit")
        self.text.fill("Mine")
        self.loopx("todo edit --todo-id todo-1 --text Theirs")
        self.press("Save")
        expect(self.page.locator("#text")).to_have_text("Theirs")
        self.enter("button", "Save")
        self.assertEqual(self.stored()["text"], "Mine")

    def test_an_update_leaves_a_half_typed_search_alone(self):
        self.visit("/goals/g/todos")
        words = self.page.get_by_label("Words")
        self.type_in(words, "pars")
        self.loopx("todo add --text 'Fix the parser'")
        expect(self.page.locator("#stale")).to_be_visible()
        expect(words).to_be_focused()
        expect(words).to_have_value("pars")

    def test_ten_thousand_todos_by_keyboard_on_a_phone(self):
        draft = self.draft_a_todo("A draft among many")
        kinds = ["parser", "docs", "cache", "index"]
        items = (f"- [ ] Mend the {kinds[n % 4]}, case {n}\n" for n in range(9_998))
        self.write("list.md", "".join(items))
        self.loopx("todo import --file list.md --validation review_packet")
        self.loopx("gate open --todo-id todo-5000 --question 'Ship it?'")
        self.use_a_phone_in_the_dark()
        self.visit("/")
        self.check_fit("many-home")
        line = "gate approve --gate-id gate-1"
        self.decide("Approve gate-1", "Approve", line, "gate-1 was approved")
        line = f"todo drop --todo-id {draft}"
        self.decide(f"Drop {draft}", "Drop", line, "was dropped")

        self.visit("/goals/g/todos")
        heading, rows = self.page.locator("h2"), self.page.locator("article .title")
        expect(heading).to_have_text("10,000 todos")
        expect(rows).to_have_count(20)
        self.type_in(self.page.get_by_label("Words"), "PARSER case")
        self.enter("button", "Search")
        self.enter("link", "Next")
        expect(heading).to_have_text("2,500 todos found")
        self.check_fit("many-todos")
        self.enter("link", "Mend the parser, case 80")
        self.enter("link", "Edit")
        self.tab_to(self.text)
        self.page.keyboard.press("Control+End")
        self.page.keyboard.type("\nIt fails on empty input.")
        self.check_fit("many-edit")
        self.enter("button", "Save")
        expected = "Mend the parser, case 80\nIt fails on empty input."
        self.assertEqual(self.stored("todo-83")["text"], expected)
