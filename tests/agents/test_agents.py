"""The real Codex, Claude Code and Gemini CLI work with loopx. Only their model is scripted."""

import json
import uuid
from abc import ABC, abstractmethod
from pathlib import Path

from model import Anthropic, Api, Google, Json, Model, OpenAi, Reply, Request, ToolCall
from project import LOOPX, ProjectTest

TICKET = """\
Fix the greeting

The page at https://example.com/issues/7?tab=a&b=%20 shows "Helo".
\tSee /home/ada/shop/src/greeting.txt, @README.md and C:\\shop\\notes.\x20\x20

```sh
cat src/greeting.txt  # $HOME `date` <b>你好</b>
```"""
CHECK = """\
read -r word <src/greeting.txt
[ "$word" = Hello ] || { echo "wanted Hello, found $word" >&2; exit 1; }
"""
DONE = 'I fixed it.\n{"result_kind": "validated_completion", "summary": "Fixed it"}'


class AgentTest(ProjectTest, ABC):
    """What every program does. A subclass says how to set one up and talk to it."""

    program: str
    api: Api

    @abstractmethod
    def configure(self) -> None:
        """Points the program at the scripted model, and turns its telemetry off."""

    @abstractmethod
    def shell(self, command: str) -> ToolCall: ...

    def setUp(self) -> None:
        interfaces = Path("/proc/net/dev").read_text().splitlines()[2:]
        names = [line.split(":")[0].strip() for line in interfaces]
        self.assertEqual(names, ["lo"], "run this through .ci/agents")
        super().setUp()
        self.model = self.enterContext(Model(self.api))
        self.addCleanup(self.model.shutdown)
        self.configure()
        self.greeting = self.root / "src/greeting.txt"
        self.write({"src/greeting.txt": "Helo\n", "check.sh": CHECK})
        self.write({"README.md": "# Shop\n"})
        self.add_goal()
        self.commit()
        added = self.loopx(
            "todo add --text-file - --validation-command", "sh check.sh", stdin=TICKET
        )
        self.todo_id = added["todo"]["todo_id"]

    def run_turn(self, status: int = 0) -> Json:
        words = f"turn run --agent-id a1 --executor {self.program}"
        turn: Json = self.loopx(words, status=status)["turn"]
        return turn

    def todo_status(self) -> str:
        return str(self.loopx(f"todo show --todo-id {self.todo_id}")["todo"]["status"])

    def test_completes_a_ticket_after_a_failed_check(self) -> None:
        self.loopx(f"executor add {self.program} --as-owner")
        in_project = []

        def look_and_finish(_: Request) -> Reply:
            in_project.append(self.greeting.read_text())
            return DONE

        first = self.model.script(self.shell("echo Hallo >src/greeting.txt"), DONE)
        self.assertEqual(self.run_turn(status=1)["result_kind"], "validation_failed")
        self.assertTrue(first[0].contains(TICKET), first[0].body)
        self.assertFalse(first[0].contains("wanted Hello"))
        self.assertEqual(self.greeting.read_text(), "Helo\n")

        # This edit works only on what the first turn left.
        edit = self.shell(
            "sed -i s/Hallo/Hello/ src/greeting.txt; cat src/greeting.txt"
        )
        second = self.model.script(edit, look_and_finish)
        turn = self.run_turn()
        self.assertEqual(turn["result_kind"], "validated_completion")
        self.assertEqual(turn["summary"], "Fixed it")
        self.assertEqual(turn["changes"]["workspace"], "overlay")
        self.assertTrue(second[0].contains(TICKET))
        self.assertTrue(second[0].contains("wanted Hello, found Hallo"))
        self.assertIn("Hello", second[1].tool_output())
        self.assertEqual(in_project, ["Helo\n"])
        self.assertEqual(self.greeting.read_text(), "Hello\n")
        self.assertEqual(self.todo_status(), "done")
        changed = self.execute("git", "status", "--porcelain", "--", ":!.loopx")
        self.assertEqual(changed, " M src/greeting.txt\n")

    def test_fails_a_turn_that_ends_without_a_result(self) -> None:
        self.loopx(f"executor add {self.program} --as-owner")
        self.model.script(self.shell("echo Hello >src/greeting.txt"), "May I go on?")
        self.assertEqual(self.run_turn(status=1)["result_kind"], "host_failure")
        self.assertEqual(self.greeting.read_text(), "Helo\n")

    def test_runs_loopx_inside_a_turn(self) -> None:
        self.loopx(f"executor add {self.program} --as-owner")
        add = self.shell("loopx todo add --text 'Translate the greeting'")
        fix = self.shell("echo Hello >src/greeting.txt")
        requests = self.model.script(add, fix, DONE)
        self.run_turn()
        found = self.loopx("todo list --search Translate")["todos"]
        self.assertEqual(len(found), 1, requests[1].tool_output())


class ClientTest(AgentTest):
    """What the programs that are also MCP clients and conversations do."""

    resume: str

    @abstractmethod
    def run_with_mcp(self, prompt: str) -> None:
        """Sets loopx up as an MCP server, and runs the program unattended."""

    @abstractmethod
    def tool(self, name: str, **arguments: object) -> ToolCall: ...

    @abstractmethod
    def start_thread(self, prompt: str) -> str:
        """Returns the new thread's id."""

    def reply_in(self, request: Request) -> Json:
        output = request.tool_output()
        self.assertIn('"ok":true', output)
        reply: Json = json.loads(output[output.index("{") :])
        return reply

    def add_executor(self, name: str, command: list[str]) -> None:
        with (self.root / ".loopx/registry.yaml").open("a") as registry:
            registry.write(
                f"executors:\n  {name}: {{command: {json.dumps(command)}}}\n"
            )
        self.loopx(f"provider install {name} --as-owner")

    def test_works_a_ticket_through_mcp(self) -> None:
        requests = self.model.script(
            self.tool("quota_should_run"),
            self.tool("turn_begin", turn_id="mcp-1", todo_id=""),
            self.shell("echo Hello >src/greeting.txt"),
            self.tool("turn_submit", turn_id="mcp-1", summary="Fixed it"),
            "Done.",
        )
        self.run_with_mcp("Work on the next todo.")
        _, advice, begun, _, submitted = requests
        self.assertTrue(self.reply_in(advice)["should_run"])
        self.assertEqual(self.reply_in(begun)["input"]["text"], TICKET)
        turn = self.reply_in(submitted)["turn"]
        self.assertEqual(turn["result_kind"], "validated_completion")
        self.assertEqual(self.todo_status(), "done")

    def test_waits_for_an_executor_through_mcp(self) -> None:
        # `turn_run` is marked destructive, so a client would usually ask before it.
        wait = "until [ -e ~/go ]; do sleep 0.1; done; echo Hello >src/greeting.txt"
        self.add_executor("fixer", ["sh", "-c", wait])

        def release_and_ask_again(request: Request) -> Reply:
            (self.home / "go").touch()
            turn_id = self.reply_in(request)["turn"]["turn_id"]
            return self.tool("turn_run", turn_id=turn_id)

        start = self.tool("turn_run", executor="fixer", wait_seconds=1)
        requests = self.model.script(start, release_and_ask_again, "Done.")
        self.run_with_mcp("Have the fixer do the next todo.")
        self.assertTrue(self.reply_in(requests[1])["running"])
        turn = self.reply_in(requests[2])["turn"]
        self.assertEqual(turn["result_kind"], "validated_completion")
        self.assertEqual(self.greeting.read_text(), "Hello\n")

    def test_answers_a_request_in_a_resumed_conversation(self) -> None:
        question, answer = "Which colour is the shop's door?", "We chose teal."
        self.model.script(answer)
        thread = self.start_thread(question)
        self.add_executor("resume", self.resume.split())
        for words in [
            f"conversation add --conversation-id design --thread-id {thread} --executor resume",
            "conversation grant --from shop/a1 --to conversation:design",
        ]:
            self.loopx(f"{words} --as-owner")

        brief = "I plan a sign above the door.\nShould it match?"
        self.loopx(
            "inbox request --agent-id a1 --to conversation:design@1 --operation-id sign",
            *["--purpose", "Choose the sign's colour", "--brief", brief],
        )
        decision = {"decision": "adopt", "conclusion": "Paint the sign teal."}
        requests = self.model.script(json.dumps(decision))
        self.loopx("conversation run --agent-id a1 --conversation-id design")
        # The receiver's input is a line of JSON.
        for text in [question, answer, json.dumps(brief)]:
            self.assertTrue(requests[0].contains(text), text)
        read = self.loopx("inbox read --agent-id a1 --request-id request-1")["request"]
        self.assertEqual(read["conclusion"]["decision"], "adopt")
        self.assertEqual(read["conclusion"]["text"], "Paint the sign teal.")


class Codex(ClientTest):
    program, api = "codex", OpenAi()
    resume = "codex exec resume --skip-git-repo-check {thread_id} -"

    def configure(self) -> None:
        config = f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = {{name = "Scripted", base_url = "{self.model.url}/v1"}}
"""
        self.write({".codex/config.toml": config}, self.home)

    def shell(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command})

    def tool(self, name: str, **arguments: object) -> ToolCall:
        return ToolCall(name, arguments, namespace="mcp__loopx")

    def run_with_mcp(self, prompt: str) -> None:
        server = self.execute(str(LOOPX), "mcp", "--agent-id", "a1", "--codex-config")
        with (self.home / ".codex/config.toml").open("a") as config:
            config.write(server)
        self.execute("codex", "exec", "--sandbox", "workspace-write", prompt)

    def start_thread(self, prompt: str) -> str:
        events = self.execute("codex", "exec", "--json", prompt).splitlines()
        return str(json.loads(events[0])["thread_id"])


class Claude(ClientTest):
    program, api = "claude", Anthropic()
    resume = "claude --print --resume {thread_id}"

    def configure(self) -> None:
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})

    def tool(self, name: str, **arguments: object) -> ToolCall:
        return ToolCall(f"mcp__loopx__{name}", arguments)

    def run_with_mcp(self, prompt: str) -> None:
        server = [str(LOOPX), "mcp", "--agent-id", "a1", "--project", str(self.root)]
        self.execute("claude", "mcp", "add", "loopx", "--", *server)
        flags = "--print --permission-mode acceptEdits --allowedTools Bash,mcp__loopx"
        self.execute("claude", *flags.split(), stdin=prompt)

    def start_thread(self, prompt: str) -> str:
        thread = str(uuid.uuid4())
        self.execute("claude", "--print", "--session-id", thread, prompt)
        return thread


class Gemini(AgentTest):
    program, api = "gemini", Google()

    def configure(self) -> None:
        self.env |= {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "scripted",
        }
        settings = {
            "general": {"enableAutoUpdate": False},
            "model": {"name": "scripted"},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "telemetry": {"enabled": False},
        }
        self.write({".gemini/settings.json": json.dumps(settings)}, self.home)

    def shell(self, command: str) -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})


# unittest would try to run the abstract classes too.
del AgentTest, ClientTest
