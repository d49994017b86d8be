# yaml-language-server: $schema=../../../schemas/pack_scenario_v0.json
# Three seeds of a candidate against three of the baseline.
entry:
  board: {primary_metric: auc, direction: higher_is_better, min_effect: 0.005}
files:
  runs/baseline/seed1.json: '{"auc": 0.701}'
  runs/baseline/seed2.json: '{"auc": 0.703}'
  runs/baseline/seed3.json: '{"auc": 0.699}'
  runs/wide/seed1.json: '{"auc": 0.742}'
  runs/wide/seed2.json: '{"auc": 0.745}'
  runs/wide/seed3.json: '{"auc": 0.739}'
calls:
  - command: ingest
    arguments: {experiment_id: width, glob: "runs/*/seed*.json"}
    expect:
      output: {inserted: 6}
  - command: compare
    expect:
      output:
        comparison: {arm: wide, primary_metric_status: improved, decision_status: candidate_not_winner_yet}
      proposals:
        - put_row: {collection: results}
        - record_result: {outcome_classification: outcome_progress}
  # The same verdict is not recorded twice.
  - command: compare
    expect: {proposals: []}
