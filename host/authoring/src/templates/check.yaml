# yaml-language-server: $schema=../scenario.schema.json
# `loopx pack test` runs this, and `loopx pack test --update` writes each `expect`.
entry: {limit: 250}
rows:
  checks:
    - {schema_version: check_v0, name: login, value: 90, verdict: pass}
calls:
  - command: check
    arguments: {name: search, value: 300}
    expect:
      verdict: admitted
      output: {verdict: fail}
      proposals:
        - action: record_check
          put_row: {collection: checks, row: {name: search, verdict: fail}}
  - command: count
    expect:
      output: {checks: 2}
