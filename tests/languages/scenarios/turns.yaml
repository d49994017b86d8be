# The exports besides `command` get their todo, observations and submission.
todos: [{text: Train, input: {topic: Speed}}]
calls:
  - export: detect
    expect: {output: {confidence: low, reason_codes: [named_test]}}
  - export: step
    expect: {output: {candidate: null}}
  - export: step
    observations:
      - provider: cluster
        operation: poll
        key: state
        job: {state: running, workspace_created: true, artifacts: []}
    expect:
      output:
        candidate: {result_kind: wait, summary: "Train: running", resume: {after_seconds: 5}}
  - export: validate
    executor: writer
    candidate: {result_kind: validated_progress, evidence: run-7, data: {seed: 7}}
    expect:
      output:
        candidate:
          {result_kind: validated_progress, summary: Speed by writer, evidence: run-7, data: {seed: 7}}
