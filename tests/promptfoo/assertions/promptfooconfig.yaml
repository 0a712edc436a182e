# The server repeats what it is told, so each test's `said` is its answer. A list of texts makes one test for each.
prompts: ['{{said}}']
providers:
  - id: openai:chat:gpt-4o-mini
    config: {apiBaseUrl: 'http://127.0.0.1:1/v1', apiKey: none}
assertionTemplates:
  yes: {type: contains, value: 'yes'}
defaultTest:
  vars: {word: cat}
  options:
    provider: {id: 'openai:chat:judge', config: {apiBaseUrl: 'http://127.0.0.1:1/v1', apiKey: none}}
tests:
  - {vars: {said: [Paris, paris, ' Paris', Paris.]}, assert: [{type: equals, value: Paris}]}
  - {vars: {said: [Paris, 'Paris ']}, assert: [{type: not-equals, value: Paris}]}
  - {vars: {said: [JSON 1.5, JSON 1.50]}, assert: [{type: equals, value: 1.50}]}
  - {vars: {said: ['JSON {"b": [1], "a": 1.0}', 'JSON {"a": 1}', 'no']}, assert: [{type: equals, value: {a: 1, b: [1]}}]}
  - {vars: {said: ['JSON {"a": 1}', 'no']}, assert: [{type: not-equals, value: {a: 1}}]}
  - {vars: {said: [a cat, a Cat, 'c**a**t']}, assert: [{type: contains, value: '{{word}}'}]}
  - {vars: {said: ["can't", can’t]}, assert: [{type: not-contains, value: "can't"}]}
  - {vars: {said: [in 2024, in 2025]}, assert: [{type: contains, value: 2024}]}
  - {vars: {said: ['[1, 2]x', '1 2']}, assert: [{type: contains, value: '[1, 2]'}]}
  - {vars: {said: [ÉCOLE, ecole]}, assert: [{type: icontains, value: école}]}
  - {vars: {said: [A CAT, a dog]}, assert: [{type: not-icontains, value: cat}]}
  - {vars: {said: [a b, a, c]}, assert: [{type: contains-all, value: [a, b]}]}
  - {vars: {said: [a b, a, c]}, assert: [{type: not-contains-all, value: 'a, b'}]}
  - {vars: {said: ['A,B c', A c]}, assert: [{type: icontains-all, value: '"a,b", C'}]}
  - {vars: {said: [A B, A]}, assert: [{type: not-icontains-all, value: [a, b]}]}
  - {vars: {said: [b, B]}, assert: [{type: contains-any, value: [a, b]}]}
  - {vars: {said: [b, B]}, assert: [{type: not-contains-any, value: [a, b]}]}
  - {vars: {said: [B, c]}, assert: [{type: icontains-any, value: [a, b]}]}
  - {vars: {said: [B, c]}, assert: [{type: not-icontains-any, value: [a, b]}]}
  - {vars: {said: [Dear A, ' Dear A', dear A]}, assert: [{type: starts-with, value: Dear}]}
  - {vars: {said: [Sure!, 'No']}, assert: [{type: not-starts-with, value: Sure}]}
  - {vars: {said: [A 12, 'A 12NEWLINE', A ١٢, "A\u00a012"]}, assert: [{type: regex, value: '^A\s\d+$'}]}
  - {vars: {said: [$5, a5]}, assert: [{type: not-regex, value: '\$(?<n>[0-9])'}]}
  - {vars: {said: ['JSON [1]', JSON 12, '```json {} ```', NaN]}, assert: [{type: is-json}]}
  - {vars: {said: [JSON 12, x]}, assert: [{type: not-is-json}]}
  - vars: {said: &objects ['JSON {"a": 1}', 'JSON {"a": "x"}', x, 'So: {"b": 1} {"a": 2}.', 'So {a: 1}', 'So [1]', 'So {"a": 1', 'So {"b": {"a": 1}}']}
    assert: [{type: is-json, value: &schema {type: object, required: [a], properties: {a: {type: number}}}}]
  - {vars: {said: *objects}, assert: [{type: not-is-json, value: *schema}]}
  - {vars: {said: *objects}, assert: [{type: contains-json}]}
  - {vars: {said: *objects}, assert: [{type: not-contains-json}]}
  - {vars: {said: *objects}, assert: [{type: contains-json, value: *schema}]}
  - {vars: {said: *objects}, assert: [{type: not-contains-json, value: *schema}]}
  - {vars: {said: [kitten12345, kitten123456]}, assert: [{type: levenshtein, value: kitten}]}
  - {vars: {said: [Kitten, ' Kitten']}, assert: [{type: not-levenshtein, value: kitten, threshold: 1}]}
  - vars: {said: &sentences ['The cat sat on the mat.', 'the cat sat', "A dog can't sit, (ever) on \"the\" mat!", 'Cat. The mat sat on the cat.', 'x']}
    assert: [{type: rouge-n, value: The cat sat on the mat.}]
  - {vars: {said: *sentences}, assert: [{type: not-rouge-n, value: "It's \"the\" dog's mat: it cannot sit... can't, 1,000.", threshold: 0.2}]}
  - {vars: {said: *sentences}, assert: [{type: bleu, value: The cat sat on the mat.}]}
  - {vars: {said: *sentences}, assert: [{type: not-bleu, value: [the cat sat down, A dog can't sit], threshold: 0.3}]}
  - {vars: {said: [a - b, a b]}, assert: [{type: word-count, value: 3}]}
  - {vars: {said: [a, a b, a b c d]}, assert: [{type: not-word-count, value: {min: 2, max: 3}}]}
  - {vars: {said: cheap}, assert: [{type: cost, threshold: 0.01}, {type: not-cost, threshold: 0.0000001}]}
  - {vars: {said: dear}, assert: [{type: cost, threshold: 0.0000001}]}
  - {vars: {said: quick}, assert: [{type: latency, threshold: 100000}]}
  - {vars: {said: not slow}, assert: [{type: not-latency, threshold: 100000}]}
  - {vars: {said: [APPROVED, other]}, assert: [{type: llm-rubric, value: Is polite}]}
  - {vars: {said: [APPROVED, other]}, assert: [{type: not-llm-rubric, value: Is polite}]}
  - {vars: {said: [APPROVED, other]}, assert: [{type: model-graded-closedqa, value: Is polite}]}
  - {vars: {said: [APPROVED, other]}, assert: [{type: factuality, value: It is so}]}
  - vars: {said: [north, south]}
    assert:
      - type: similar
        value: [up north, east]
        provider: &embedder {id: 'openai:embedding:local', config: {apiBaseUrl: 'http://127.0.0.1:1/v1', apiKey: none}}
  - {vars: {said: [north, south]}, assert: [{type: not-similar, value: up north, provider: *embedder}]}
  - {vars: {said: ['yes', 'no']}, assert: [{$ref: '#/assertionTemplates/yes'}, {type: equals, value: x, weight: 0}]}
  - vars: {said: [a, b, a b, c]}
    threshold: 0.6
    assert: [{type: contains, value: a, weight: 2, metric: Tone}, {type: contains, value: b, metric: Tone}]
  - vars: {said: [a z, b z, c z, a]}
    assert:
      - {type: assert-set, threshold: 0.5, assert: [{type: contains, value: a}, {type: contains, value: b}]}
      - {type: assert-set, assert: [{type: contains, value: z}, {type: contains, value: q, weight: 0}]}
  - vars: {said: *sentences}
    threshold: 0.4
    assert:
      - {type: rouge-n, value: The cat sat on the mat.}
      - {type: assert-set, weight: 2, assert: [{type: contains, value: dog}, {type: not-bleu, value: the cat sat}]}
