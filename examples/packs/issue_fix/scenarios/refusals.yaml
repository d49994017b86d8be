# yaml-language-server: $schema=../../../../schemas/pack_scenario_v0.json
# A patch must be a small diff, and a check needs a patch. Without `plan_rework`, nothing is drafted.
entry: {max_changed_lines: 2, allowed_actions: [track_fix]}
rows:
  fixes:
    - {schema_version: issue_fix_v0, issue: GH-7, title: Crash, stage: patching}
files:
  notes.txt: "- not a diff\n"
  small.diff: "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"
  large.diff: "diff --git a/a b/a\n@@ -1 +1 @@\n-old\n+new\ndiff --git a/b b/b\n--- a/b\n@@ -1 +0 @@\n-gone"
calls:
  - command: check
    arguments: {issue: GH-7, outcome: passed, evidence: local-1}
    expect: {verdict: pack_refused, error: GH-7 waits for no check}
  - command: patch
    arguments: {issue: GH-7, diff: notes.txt}
    expect: {verdict: pack_refused, error: notes.txt changes no line}
  - command: patch
    arguments: {issue: GH-7, diff: large.diff}
    expect: {verdict: pack_refused, error: "large.diff changes 3 lines, and `max_changed_lines` is 2"}
  - command: patch
    arguments: {issue: GH-7, diff: small.diff}
    expect: {output: {stage: local_tests, title: Crash}}
  - command: track
    arguments: {issue: GH-7, title: Crash on empty input}
    expect: {output: {stage: local_tests, title: Crash on empty input}}
  - command: check
    arguments: {issue: GH-7, outcome: failed, evidence: /home/ann/test.log}
    expect:
      proposals:
        - put_row: {row: {stage: patching}}
