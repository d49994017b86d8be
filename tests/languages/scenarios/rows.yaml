# Rows are read past one page, by index and by key, and apart from another kind's.
rows:
  runs:
    - {schema_version: run_v0, arm: old, rate: 0.5}
calls:
  - command: fill
    arguments: {arm: a, count: 1000}
    expect: {verdict: admitted}
  - command: fill
    arguments: {arm: b, count: 2}
    expect:
      proposals:
        - put_row: {collection: runs, row: {schema_version: run_v1, arm: b, rate: 0}}
        - put_row: {row: {rate: 1, score: -1}}
  - command: query
    expect:
      output:
        counts: [1002, 1000, 1]
        read: [1002, 1001, 0]
        best: [0, 1]
        found: {arm: a, rate: 2, score: -2}
        other_kind: null
