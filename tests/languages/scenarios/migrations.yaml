# Older rows migrate, one of them in two steps, and a row is deleted by its key.
rows:
  runs:
    - {schema_version: draft, name: a}
    - {schema_version: trial, arm: b}
calls:
  - command: query
    expect: {output: {counts: [2, 1, 0], best: [1]}}
  - command: forget
    arguments: {arm: a, rate: 1}
    expect:
      output: {note: "Was in redacted:a6449b79284a7439"}
      proposals: [{delete_row: {collection: runs, key: {arm: a, rate: 1}}}]
  - command: query
    expect: {output: {counts: [1, 0, 0]}}
