goals:
  - id: weekly
    objective: Send the weekly report to the team
    read_scope: ["out/**"]
    write_scope: ["out/**"]
    quota: {slots: 10, window_hours: 24}
    domain_packs:
      document_delivery:
        enabled: true
        autonomy: delivery
        allowed_actions: [record_draft, request_approval, deliver_document]
        providers: [outbox]
        generator: writer
        path: out/report.md

providers:
  outbox: {kind: directory, path: outbox, targets: {team: team}}

executors:
  writer: {command: [python3, write_report.py]}
