# A grant is bound to a file, and the pack reads its gate and then its receipt.
registry:
  goals:
    - id: g
      domain_packs:
        probe: {enabled: true, autonomy: delivery, allowed_actions: [plan, send], providers: [outbox]}
  providers:
    outbox: {kind: directory, path: outbox, targets: {reviewers: reviewers}}
files: {report.md: The report.}
calls:
  - command: send
    arguments: {content: report.md}
    expect:
      proposals: [{open_gate: {key: send, grant: {target: reviewers, uses: 1}}}]
  - command: send
    arguments: {content: report.md}
    approve: [gate-1]
    expect:
      output: {name: report.md}
      proposals: [{call_provider: {operation: deliver, key: send}}]
  - command: send
    arguments: {content: report.md}
    expect: {output: {state: pending, target: reviewers}}
  - export: detect
    expect: {output: null}
