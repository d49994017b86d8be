goals:
  - id: digits
    objective: Raise accuracy on handwritten digits without hurting the worst digit
    # Lets the sweep notice an edit of the training script.
    read_scope: [train.py]
    quota: {slots: 20, window_hours: 24}
    domain_packs:
      ml_experiment:
        enabled: true
        autonomy: delivery
        allowed_actions:
          - observe_external_jobs
          - ingest_metrics
          - classify_results
          - write_hypothesis_ledger
          - launch_training_job
          - restart_training_job
          - stop_training_job
          - sync_to_production
        capability_requirements: [external_evidence_poll]
        providers: [trainer]
        board:
          primary_metric: accuracy
          direction: higher_is_better
          min_effect: 0.01
          min_seeds: 4
          guardrails:
            - {metric: worst_class_recall, direction: higher_is_better, tolerance: 0.05}
          train_only: [train_accuracy]
        sweep:
          experiment_id: forests
          arms:
            baseline: {model: small_forest}
            large_forest: {model: large_forest}
            single_tree: {model: single_tree}
          eval: {split: validation}
          holdout: {split: holdout}
          seeds: 4
          terminal_marker: done

providers:
  trainer:
    kind: process
    artifacts: {metrics: metrics.json, done: DONE}
    operations:
      launch:
        command: [python3, train.py, --model, "{model}", --seed, "{seed}", --split, "{split}", --out, "{workspace}"]
        params:
          model: {type: token, values: [single_tree, small_forest, large_forest]}
          seed: {type: integer, min: 1, max: 99}
          split: {type: token, values: [validation, holdout]}
      # Stands in for a deployment: it copies the winner's first holdout workspace.
      sync:
        command: [sh, -c, 'mkdir -p production && cp -R ".loopx/local/jobs/$1/." production', sync, "{job_id}"]
        params:
          job_id: {type: token}
