- id: cacheleak-lint
  name: cacheleak lint
  description: Finds what would break the prompt cache in prompts, templates and the code that builds them.
  entry: cacheleak lint --detect
  language: python
  types: [text]
