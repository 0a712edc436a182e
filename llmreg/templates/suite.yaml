# yaml-language-server: $schema=llmreg.schema.json
#
#   llmreg run        grade today's answers
#   llmreg baseline   accept them, and commit baseline.json
#   llmreg run        after a change: is it worse than before?

targets:
  bot:
%(model)s
    system: {file: prompts/system.md}
  # To test your own code instead:
  # app: {python: "app.py:answer"}

%(judges)s

suites:
  main:
    target: bot
    # These apply to every case. 'llmreg checks' lists them all.
    checks:
%(checks)s
%(cases)s
    # Without a baseline or a threshold, every case has to pass.
    # thresholds: {min_pass_rate: 0.9}
