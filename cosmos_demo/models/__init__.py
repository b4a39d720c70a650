"""What a model needs wherever it runs: its files, its prompts and its sampling loop."""
