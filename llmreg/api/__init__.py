"""The public API. `import llmreg` offers each name in it."""
