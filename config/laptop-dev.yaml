# yaml-language-server: $schema=schema.json
# Compares betas for the laptop study. It never generates for, or grades, a test prompt.
study: laptop-dev
note: A 135M policy, model-written prompts and NLI graders, on the dev split.
policy: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  questions: {path: config/data/questions.jsonl}

graders:
  minilm: {kind: nli, model: cross-encoder/nli-MiniLM2-L6-H768}
  reference: {kind: nli, model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli}

training:
  grader: minilm
  steps: 12
  prompts_per_step: 4
  rollouts: 6
  max_response_tokens: 256
  temperature: 0.8
  learning_rate: 1.0e-3
  warmup: 0
  kl: 0
  lora: {rank: 8, alpha: 16}
  micro_batch: 3
  gradient_checkpointing: false
  log_sample: 2
  save_every: 2
  cores: 1

runs:
  standard: {reward: standard}
  fork: {reward: fork, beta: 1}
  fork-beta0.5: {reward: fork, beta: 0.5}

evaluation:
  graders: [reference]
  splits: [dev]
  control: false
  viewer_prompts: 0
  removal_responses: 0
