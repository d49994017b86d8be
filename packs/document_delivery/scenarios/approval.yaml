# yaml-language-server: $schema=../../../schemas/pack_scenario_v0.json
# A draft is checked, waits for the owner, and only then may be sent.
registry:
  goals:
    - id: review
      read_scope: ["out/**"]
      domain_packs:
        document_delivery:
          enabled: true
          autonomy: delivery
          allowed_actions: [record_draft, request_approval, deliver_document]
          providers: [outbox]
  providers:
    outbox: {kind: directory, path: outbox, targets: {reviewers: reviewers}}
files:
  out/review.md: "The review.\n"
todos:
  - text: Send the review
calls:
  - export: detect
    expect: {output: null}
  - export: validate
    executor: writer
    candidate: {result_kind: validated_progress, data: {path: out/review.md, digest: not-the-digest}}
    expect:
      output: {candidate: {result_kind: repair_required}}
      proposals: []
  - export: validate
    executor: writer
    candidate:
      result_kind: validated_progress
      data: {path: out/review.md, digest: &digest 958ef7ff0575bc12fc95ad74b74fa8c7d08339c34596aa0c2823f90e92a0b59c}
    expect:
      proposals:
        - put_row: {row: {schema_version: draft_ready_v0, digest: *digest}}
        - open_gate: {grant: {provider: outbox, target: reviewers, uses: 1}}
  - export: step
    expect:
      output: {candidate: {result_kind: wait}}
      proposals: []
  - export: step
    approve: [gate-1]
    expect:
      proposals:
        - action: deliver_document
          call_provider: {provider: outbox, operation: deliver, target: reviewers}
