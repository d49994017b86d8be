# yaml-language-server: $schema=../../../../schemas/pack_scenario_v0.json
# A later decision on a topic replaces the earlier one.
rows:
  decisions:
    - {schema_version: decision_v0, topic: store, decision: Use files, decided_at: "2029-05-01T00:00:00Z"}
    - {schema_version: decision_v0, topic: queue, decision: Use none, decided_at: "2029-06-01T00:00:00Z"}
calls:
  - command: record
    arguments: {topic: store, decision: Use SQLite}
    expect:
      proposals:
        - action: record_decision
          put_row: {row: {topic: store, decided_at: "2030-01-01T00:00:00.000Z"}}
  - command: list
    expect:
      output:
        decisions: [{decision: Use SQLite}, {topic: queue}]
  - export: view
    expect:
      output: {card: {title: Decisions}}
