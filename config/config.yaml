# yaml-language-server: $schema=schema.json
# The demo: every stage of the pipeline, on two cores, with no server or key.
study: demo
note: This is a demonstration, with a 135M policy, model-written prompts and NLI graders.
policy: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  questions: {path: config/data/questions.jsonl}

graders:
  minilm: {kind: nli, model: cross-encoder/nli-MiniLM2-L6-H768}
  deberta-xsmall: {kind: nli, model: cross-encoder/nli-deberta-v3-xsmall}
  bart: {kind: nli, model: facebook/bart-large-mnli}
  reference: {kind: nli, model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli}

selection:
  candidates: [minilm, deberta-xsmall]
  references: [bart]
  responses: 8

training:
  steps: 3
  prompts_per_step: 3
  rollouts: 6
  max_response_tokens: 160
  temperature: 0.8
  learning_rate: 1.0e-3
  warmup: 0
  kl: 0
  lora: {rank: 8, alpha: 16}
  micro_batch: 3
  gradient_checkpointing: false
  log_sample: 3
  cores: 1

runs:
  standard: {reward: standard}
  fork: {reward: fork}

evaluation:
  graders: [reference]
  splits: [dev]
  removal_responses: 4
