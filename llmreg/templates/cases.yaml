    cases:  # or a file: cases.csv, cases.xlsx, cases.jsonl
      - id: return-window
        input: Can I return shoes after 20 days?
        expected: Yes, returns are accepted for 30 days.
        tags: [smoke]
        checks:
          - contains: 30 days
      - id: shipping-cost
        input: How much is shipping?
        expected: Shipping is free.
        tags: [smoke]
        checks:
          - {contains: free, ignore_case: true}
