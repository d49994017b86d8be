# yaml-language-server: $schema=../../../../schemas/pack_scenario_v0.json
# A patch fails CI, and its successor gets through.
files:
  fix.diff: |
    diff --git a/a.rs b/a.rs
    @@ -1 +1 @@
    -old
    +new
calls:
  - command: track
    arguments: {issue: GH-7, title: Crash on empty input}
    expect: {output: {stage: patching}}
  - command: patch
    arguments: {issue: GH-7, diff: fix.diff}
    expect: {output: {stage: local_tests}}
  - command: check
    arguments: {issue: GH-7, outcome: passed, evidence: local-1}
    expect: {output: {stage: ci_review}}
  - export: view
    expect:
      output:
        lanes: [{count: 0}, {count: 0}, {name: ci_review, items: [GH-7]}, {count: 0}]
  - command: check
    arguments: {issue: GH-7, outcome: failed, evidence: ci-1}
    expect:
      proposals:
        - put_row: {row: {stage: patching}}
        - draft_todo: {text: "Rework the patch for GH-7: see ci-1"}
  - command: patch
    arguments: {issue: GH-7, diff: fix.diff}
    expect:
      proposals:
        - put_row: {row: {stage: local_tests, evidence: null}}
        - move_todo: {move: supersede, todo_id: todo-1}
  - command: check
    arguments: {issue: GH-8, outcome: passed, evidence: ci-2}
    expect: {verdict: pack_refused, error: GH-8 is not tracked}
