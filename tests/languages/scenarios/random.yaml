# Each call runs twice, so this fails unless the same seed gives the same number.
calls:
  - command: draw
    expect: {verdict: admitted}
