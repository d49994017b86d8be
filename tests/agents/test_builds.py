"""Real builds complete a turn with default settings, on the overlay and on the copy."""

import os
import sys
from pathlib import Path

from project import ProjectTest

CRATE = {
    ".gitignore": "/target\n",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn total(a: u32, b: u32) -> u32 { a * b }\n",
    "tests/total.rs": "#[test]\nfn adds() { assert_eq!(shop::total(2, 3), 5); }\n",
}
PACKAGE = {
    ".gitignore": ".venv/\n__pycache__/\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n',
    "src/shop.py": "def total(a, b):\n    return a * b\n",
    "tests/test_shop.py": "import shop\ndef test_adds(): assert shop.total(2, 3) == 5\n",
}


class Overlay(ProjectTest):
    workspace = "overlay"

    def fix_in_two_turns(self, source: str, check: str, build_folder: str) -> None:
        """The first turn only builds, so its check fails. The second mends the source."""
        self.add_goal()
        self.commit()
        self.loopx("todo add --text Add --validation-command", check)
        run = "turn run --agent-id a1 -- sh -c"
        turn = self.loopx(run, f"! {check}", status=1)["turn"]
        self.assertEqual(turn["result_kind"], "validation_failed", turn)

        turn = self.loopx(run, f"sed -i 's/a \\* b/(a + b)/' {source} && {check}")[
            "turn"
        ]
        self.assertEqual(turn["result_kind"], "validated_completion", turn)
        self.assertEqual(turn["changes"]["workspace"], self.workspace)
        changed = self.execute("git", "status", "--porcelain", "--", ":!.loopx")
        self.assertEqual(changed, f" M {source}\n")
        self.assertTrue((self.root / build_folder).is_dir())
        self.execute("sh", "-c", check)

    def set_up_crate(self) -> None:
        rustup_home = os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")
        self.env["RUSTUP_HOME"] = str(rustup_home)
        (self.home / ".cargo").mkdir()
        self.write(CRATE)
        self.execute("cargo", "generate-lockfile")

    def test_cargo_test_from_cold(self) -> None:
        self.set_up_crate()
        self.fix_in_two_turns("src/lib.rs", "cargo test", "target/debug")

    def test_cargo_test_after_the_owner_has_built(self) -> None:
        self.set_up_crate()
        self.execute("cargo", "test", status=101)
        self.fix_in_two_turns("src/lib.rs", "cargo test", "target/debug")

    def test_pytest_in_a_virtual_environment(self) -> None:
        self.write(PACKAGE)
        self.execute(sys.executable, "-m", "venv", "--without-pip", ".venv")
        pip = [sys.executable, "-m", "pip", "--python", ".venv/bin/python", "install"]
        wheels = os.environ["LOOPX_TEST_WHEELS"]
        self.execute(
            *pip, "--no-index", "--no-compile", "--find-links", wheels, "pytest"
        )
        self.fix_in_two_turns("src/shop.py", ".venv/bin/pytest", "src/__pycache__")


class Copy(Overlay):
    workspace = "copy"

    def setUp(self) -> None:
        super().setUp()
        self.env["LOOPX_TEST_REFUSE"] = "namespaces"
