goals:
  - id: digits
    objective: Raise accuracy on handwritten digits without hurting the worst digit
    read_scope: ["runs/**"]
    write_scope: ["out/**"]
    quota: {slots: 10, window_hours: 24}
    domain_packs:
      ml_experiment:
        enabled: true
        autonomy: advisory
        allowed_actions: [ingest_metrics, classify_results, write_hypothesis_ledger, propose_replan]
        board:
          primary_metric: accuracy
          direction: higher_is_better
          min_effect: 0.01
          min_seeds: 5
          guardrails:
            - {metric: worst_class_recall, direction: higher_is_better, tolerance: 0.05}
          train_only: [train_accuracy]
