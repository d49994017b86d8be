# Each type of argument arrives, with its default, and so does a nested setting.
entry: {scale: {factor: 2.5}}
calls:
  - command: echo-all
    arguments: {name: a}
    expect:
      output:
        {name: a, note: null, source: none, count: 3, seeds: [1], loud: false, color: red,
         direction: null, factor: 2.5}
  - command: echo-all
    arguments:
      {name: b, note: "Grüße 😀", source: /x, count: -4, seeds: [5, 6], loud: true, color: green,
       direction: down}
    expect:
      output:
        {note: "Grüße 😀", source: "redacted:b3d1db318671a024", count: -4, seeds: [5, 6], loud: true,
         color: green, direction: down}
  - command: echo-all
    arguments: {name: two words}
    expect: {verdict: invalid_argument}
  - command: echo-all
    arguments: {name: a, note: more than twelve}
    expect: {verdict: limit_exceeded}
