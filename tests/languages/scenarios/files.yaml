# Text is UTF-8, and loses its byte order mark.
files:
  word.md: Grüße
  plain.txt: "é 100% 😀"
  marked.txt: "\uFEFFé 100% 😀"
calls:
  - command: measure
    arguments: {content: word.md}
    expect: {output: {characters: 5}}
  - command: read
    arguments: {path: plain.txt}
    expect:
      output:
        text: "é 100% 😀"
        size: 12
        digest: 9c58d5f8b68d5bdff39a6c3dd73e36ead5d5aeb1c065a18eefe5f745e084f800
        found: [marked.txt, plain.txt]
  - command: read
    arguments: {path: marked.txt}
    expect: {output: {text: "é 100% 😀", size: 15}}
  - command: read
    arguments: {path: missing.txt}
    expect: {verdict: pack_refused, error: cannot open missing.txt}
