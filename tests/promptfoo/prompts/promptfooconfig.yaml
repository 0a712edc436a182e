prompts:
  - file://two.txt
  - file://chat*.json
  - {label: looped, raw: '{% for k, v in info %}{{k}}={{v}};{% endfor %} {{ sizes }} {{ sizes.length }} {{ absent }}{{ id }}'}
  - {label: dumped, raw: 'Data: {{ info | dump }} {{ info.n + 1 }} {% if count > 2 %}many{% endif %} {{ topic | upper }}'}
  - {label: bare, raw: 'Is {{ info }} {{ (listed | load).a }} {{ absent | default("x") }}{# no #}'}
providers:
  - id: openai:gpt-4o-mini
    label: usual
    config: {apiBaseUrl: 'http://127.0.0.1:1/v1', apiKey: none}
  - id: openai:chat:gpt-5.4-mini
    label: reasoning
    config: {apiBaseUrl: 'http://127.0.0.1:1/v1', apiKey: none, temperature: 0.5, reasoning_effort: low}
  - file://claude.yaml
defaultTest:
  vars: {info: {n: 1, s: '<é>'}, sizes: [1, 2], count: 1, id: 7, history: [], listed: '{"a": [1.0, true]}'}
  assert: [{type: icontains, value: '{{topic}}', metric: on topic}]
tests:
  - vars: {topic: file://topic.txt, count: 3}
  - vars: {topic: 'say "{{ animal }}"', animal: owl, history: [{user: Hi}, {assistant: Hello}]}
scenarios:
  - config: [{vars: {topic: tea}}, {vars: {topic: rye}, assert: [{type: not-contains, value: About}]}]
    tests: [{vars: {count: 10}}]
