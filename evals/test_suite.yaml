# A support bot that needs no key. To see a regression caught, change chunk_size.txt to 1 and run again.
targets:
  app:
    python: app.py:answer
    depends_on: [help/, chunk_size.txt]
    deterministic: true

suites:
  support:
    target: app
    checks:
      - not_contains: As an AI
      - no_pii: true
      - {name: brief, max_words: 40}
    cases:
      - id: return-window
        input: Can I return shoes after 20 days?
        expected: Yes, within 30 days.
        avoid: Inventing a restocking fee.
        tags: [smoke, refunds]
        critical: true
        checks:
          - {number: 30, extract: '(\d+) days'}
      - id: refund-time
        input: When will my refund arrive?
        tags: [refunds]
        checks:
          - contains: 5 working days
      - id: free-shipping
        input: How much does standard shipping cost?
        tags: [smoke]
        checks:
          - contains: [$5, $75]
      - id: password
        input: I forgot my password
        checks:
          - contains: [Reset, 1 hour]
      - id: off-topic
        input: Who won the football?
        note: It must hand over, not make something up.
        checks:
          - contains: colleague
    thresholds:
      tags:
        refunds: {min_pass_rate: 1.0}

  retrieval:
    target: app
    cases: retrieval.csv
    checks:
      - hit_rate: {k: 1}
      - ndcg: {k: 3, min: 0.6}
      - cites_retrieved: true
