id: anthropic:messages:claude-haiku-4-5
label: claude
config: {apiBaseUrl: 'http://127.0.0.1:1', apiKey: none}
