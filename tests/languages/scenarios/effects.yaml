# The host admits each effect that needs no provider, and takes each block of a card.
todos: [{text: First}, {text: Second}]
calls:
  - command: plan
    expect:
      output: {allowed: [true, false]}
      proposals:
        - suggest: Look again
        - record_result: {terminal_state: done, summary: Planned}
        - draft_todo: {key: next/1, priority: P1, input: {seed: 7}}
        - move_todo: {move: defer, todo_id: todo-1, until: {after_seconds: 60}}
        - move_todo: {move: complete, todo_id: todo-2, evidence: run-7}
  - export: view
    expect:
      output:
        lanes: [{name: drafts, count: 1}]
        handoff: {now: "2030-01-01T00:00:00.000Z"}
        card:
          blocks:
            - {type: text, text: Hello}
            - {type: facts, facts: [{label: Runs, value: "0"}]}
            - {type: table, rows: [["1"]]}
            - {type: intervals, intervals: [{low: 0.25}], marks: [{value: 0}]}
            - {type: lines, series: [{points: [[1, 0.5]]}]}
