# yaml-language-server: $schema=../../../schemas/pack_scenario_v0.json
# The pack can read runs, but the owner has not let it record them.
entry: {allowed_actions: [classify_results]}
files:
  runs/wide/seed1.json: '{"auc": 0.742}'
calls:
  - command: ingest
    arguments: {experiment_id: width, file: runs/wide/seed1.json}
    expect: {verdict: action_not_allowed, error: ingest_metrics}
