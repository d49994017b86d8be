# yaml-language-server: $schema=../../../schemas/pack_scenario_v0.json
# Without an entry the pack may suggest itself, and do no more.
registry:
  goals: [{id: review, objective: Send the weekly report}]
calls:
  - export: detect
    expect:
      output: {confidence: low, reason_codes: [objective_delivers_a_document]}
  - command: list
    expect: {verdict: pack_disabled}
