prompts: '{{Text}}'
providers:
  - id: http://127.0.0.1:1/v1/chat/completions
    label: web
    config:
      method: POST
      headers: {Content-Type: application/json}
      body: {model: app, messages: [{role: user, content: '{{prompt}}'}]}
      transformResponse: json.choices[0].message.content
tests: [file://tests.csv, file://more.jsonl]
