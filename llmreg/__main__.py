from llmreg.cli.main import main

main()
