"""Every decision, by keyboard alone, at 390 px and in dark mode."""

import shutil
import subprocess

from harness import TARGET, DashboardTest
from playwright.sync_api import expect

GOAL = "goals: [{id: g, write_scope: ['out/**']}]\n"
RUNNER = """providers:
  runner:
    kind: process
    operations: {launch: {command: [sh, job.sh]}}
"""
JOB = "seq -f 'epoch %g' 20000; while test -d .loopx; do sleep 1; done"
# It can say neither whether a write happened, nor look one up.
MUTE = """providers:
  runner: {kind: exec, command: [sh, job.sh], operations: {launch: {}}}
"""
MUTE_SCRIPT = (
    """grep -qE '"request":"(write|look_up)"' && exit 1; echo '{"result": "ok"}'"""
)


class Decisions(DashboardTest):
    def setUp(self):
        super().setUp()
        self.use_a_phone_in_the_dark()
        self.write(".loopx/registry.yaml", GOAL)
        self.serve()

    def gate(self, gate_id):
        gates = self.loopx("gate list")["gates"]
        return next(gate for gate in gates if gate["gate_id"] == gate_id)

    def ask_to_launch(self, provider, script, jobs=1):
        self.write(".loopx/registry.yaml", GOAL + provider)
        self.write("job.sh", script)
        shutil.copy(TARGET / "packs/wasm32-wasip2/release/misbehaving.wasm", self.root)
        for line in [
            "pack add misbehaving.wasm",
            "pack enable misbehaving --autonomy delivery --allow-all --provider runner",
            "provider install runner",
            "provider enable runner",
        ]:
            self.loopx(f"{line} --as-owner")
        self.loopx(f"todo add --pack misbehaving --input jobs={jobs} --text Train")
        self.loopx("turn run")

    def test_a_gate_is_rejected_and_its_todo_reviewed(self):
        self.loopx("todo add --validation review_packet --text 'Publish the post'")
        self.loopx("gate open --todo-id todo-1 --question 'Ship it?'")
        self.visit("/")
        line = "gate reject --gate-id gate-1"
        self.decide("Reject gate-1", "Reject", line, "gate-1 was rejected")
        self.assertEqual(self.status_of("todo-1"), "review")
        line = "todo accept --todo-id todo-1"
        self.decide("Accept todo-1", "Accept", line, "todo-1 was accepted")
        self.assertEqual(self.status_of("todo-1"), "open")

    def test_drafts_are_accepted_and_dropped_singly_or_together(self):
        ids = [self.draft_a_todo(f"Idea {n}\nWith a body") for n in range(4)]
        self.visit("/")
        line = f"todo drop --todo-id {ids[0]}"
        self.decide(f"Drop {ids[0]}", "Drop", line, "was dropped")
        line = f"todo accept --todo-id {ids[1]}"
        self.decide(f"Accept {ids[1]}", "Accept", line, "was accepted")
        for verb, done in [("Accept", "accepted"), ("Drop", "dropped")]:
            self.visit("/goals/g/decisions")
            line = f"todo {verb.lower()} --all-drafts"
            self.decide(f"{verb} all drafts of g", f"{verb} all drafts", line, done)
            ids += [self.draft_a_todo("More") for _ in range(2 * (verb == "Accept"))]
        expected = ["superseded", *["open"] * 3, *["superseded"] * 2]
        self.assertEqual([self.status_of(it) for it in ids], expected)

    def test_a_goal_is_paused_and_resumed(self):
        self.visit("/goals/g")
        self.decide("Pause goal g", "Pause", "goal pause", "was paused")
        self.assertEqual(self.loopx("status")["goal_status"], "paused")
        self.visit("/")
        self.decide("Resume goal g", "Resume", "goal resume", "was resumed")
        self.assertEqual(self.loopx("status")["goal_status"], "active")

    def test_held_authority_is_read_as_a_diff_and_accepted(self):
        self.write(".loopx/registry.yaml", GOAL.replace("}", ", isolation: none}"))
        widen = "sed -i 's|out/|src/|' .loopx/registry.yaml"
        self.loopx("todo add --text Widen --validation-command", widen)
        self.loopx("todo complete --todo-id todo-1")
        self.visit("/")
        expect(self.page.locator("ins")).to_contain_text("turns may change `src/**`")
        self.check_fit("held")
        title = "Accept the held authority"
        self.decide(title, "Accept", "registry accept", "now in force")
        self.assertEqual(self.loopx("registry diff")["widened"], [])

    def test_a_failed_turns_changes_are_applied_and_undone(self):
        self.write("out/a.txt", "old\n")
        self.loopx("todo add --text Fix --validation-command 'echo 2 failed; false'")
        work = "echo new > out/a.txt; echo Edited"
        self.loopx("turn run --turn-id t1 -- sh -c", work, ok=False)
        self.visit("/")
        self.enter("link", "Logs and changes")
        expect(self.page.locator("#executor pre")).to_contain_text("Edited")
        expect(self.page.locator("#check pre")).to_contain_text("2 failed")
        expect(self.page.locator("del, ins")).to_have_text(["-old", "+new"])
        for verb, done, text in [
            ("Apply", "applied", "new"),
            ("Undo", "undone", "old"),
        ]:
            line = f"turn {verb.lower()} --turn-id t1"
            self.decide(f"{verb} the changes of t1", verb, line, done)
            self.assertEqual((self.root / "out/a.txt").read_text(), f"{text}\n")

    def test_a_job_is_approved_read_and_stopped_and_its_grant_revoked(self):
        self.ask_to_launch(RUNNER, JOB)
        self.visit("/")
        line = "gate approve --gate-id gate-1"
        self.decide("Approve gate-1", "Approve", line, "gate-1 was approved")
        self.loopx("turn run")
        job = self.loopx("job list")["jobs"][0]
        self.visit("/goals/g/jobs")
        self.enter("link", job["key"])
        output = self.page.locator("#output")
        expect(output).to_contain_text("epoch 20000")
        expect(output).to_contain_text("Only a part is shown")
        expect(self.page.locator(".heading .badge")).to_have_text("Running")
        self.check_fit("job")
        self.enter("link", "Start")
        self.assertTrue(output.locator("pre").text_content().startswith("epoch 1\n"))
        line = f"job stop --job-id {job['effect_ref']}"
        self.decide(f"Stop job {job['effect_ref']}", "Stop", line, "asked to stop")
        expect(self.page.locator(".heading .badge")).to_have_text("Stopped")

        self.visit("/goals/g/decisions")
        line = "gate revoke --gate-id gate-1"
        self.decide("Revoke the grant of gate-1", "Revoke", line, "was revoked")
        self.assertEqual(self.gate("gate-1")["grant"]["ended"], "the owner revoked it")

    def test_a_write_in_doubt_is_resolved_either_way(self):
        self.ask_to_launch(MUTE, MUTE_SCRIPT, jobs=2)
        self.loopx("gate approve --gate-id gate-1 --as-owner")
        self.loopx("turn run", ok=False)
        first, second = (job["effect_ref"] for job in self.loopx("job list")["jobs"])
        self.visit("/")
        self.check_fit("doubt")
        for job, button, flag in [
            (first, "It happened", "--done"),
            (second, "It did not happen", "--not-done"),
        ]:
            line = f"job resolve --job-id {job} {flag}"
            self.decide(f"{button}: {job}", button, line, "is recorded as")
        states = [job["state"] for job in self.loopx("job list")["jobs"]]
        self.assertEqual(states, ["done", "cancelled"])

    def test_a_worker_is_seen_and_its_suspended_executor_enabled(self):
        executors = "executors: {agent: {command: ['false']}}"
        self.write(
            ".loopx/registry.yaml", f"goals: [{{id: g, executor: agent}}]\n{executors}"
        )
        self.loopx("provider install agent --as-owner")
        self.write("list.md", "".join(f"- [ ] Task {n}\n" for n in range(8)))
        self.loopx("todo import --file list.md --validation-command true")
        self.visit("/")
        worker_state = self.page.locator(".heading .badge")
        expect(worker_state).to_have_text("No worker is running")
        with self.start("work", stderr=subprocess.DEVNULL) as worker:
            try:
                expect(worker_state).to_have_text("A worker is running")
                expect(self.page.locator(".decision")).to_contain_text("is suspended")
            finally:
                worker.terminate()
        expect(worker_state).to_have_text("No worker is running")
        line = "provider enable agent"
        self.decide("Enable executor agent", "Enable", line, "agent was enabled")
        self.assertEqual(self.loopx("status")["owner_actions"], [])

    def test_a_source_is_granted_and_revoked(self):
        self.write(".loopx/registry.yaml", "goals: [{id: g, agents: [a1, a2]}]")
        self.visit("/collaboration/agent/g/a2")
        self.tab_to(self.panel("Grant a source"))
        for key in ["Enter", "Tab", "ArrowDown"]:
            self.page.keyboard.press(key)
        self.enter("button", "Read the terms")
        self.enter("button", "Grant")
        expect(self.page.locator("#grants h3")).to_have_text(["g/a1"])
        line = "conversation revoke --from g/a1 --to agent:g/a2"
        self.decide("Revoke a grant to agent:g/a2@1", "Revoke", line, "was revoked")
        expect(self.page.locator("#grants h3")).to_have_count(0)
