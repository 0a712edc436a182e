prompts: ['About {{topic}}']
providers:
  - {id: 'file://app.py', label: plain, config: {ending: '!'}}
  - {id: 'python:app.py:call_later', label: async}
  - {id: echo, label: echo}
defaultTest:
  vars: {topic: [cats, elephants], limit: 11, expected: cats}
tests:
  - assert: [{type: python, value: "len(output) <= context['vars']['limit']"}]
  - assert: [{type: not-python, value: "context['vars']['expected'] in output and context['prompt'] in output"}]
  - assert: [{type: python, value: "output.count('e') / 4"}]
  - assert: [{type: python, value: "output.count('e') / 4", threshold: 0.6}]
  - assert:
      - type: python
        value: |
          if '{{topic}}' == 'cats':
              return 'True'
          return json.dumps({'pass': False, 'score': 0, 'reason': 'no cats'})
  - assert: [{type: python, value: 'file://app.py', config: {word: cats}}]
  - assert: [{type: python, value: 'file://app.py:graded', threshold: 0.5}]
  - assert: [{type: contains, value: '!'}]
