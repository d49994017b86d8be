# A refusal is the pack's answer. Anything else that goes wrong is a fault, with its stack.
calls:
  - command: fail
    arguments: {how: refusal}
    expect: {verdict: pack_refused, error: it is too late}
  - command: fail
    arguments: {how: exception}
    expect: {verdict: pack_panicked, error: "Error: the fuse was short, at explode ("}
  - command: fail
    arguments: {how: nan}
    expect: {verdict: pack_panicked, error: JSON}
  - command: fail
    arguments: {how: set}
    expect: {verdict: pack_panicked, error: TypeError}
  - command: fail
    arguments: {how: reply}
    expect: {verdict: pack_panicked, error: TypeError}
