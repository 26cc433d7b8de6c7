# yaml-language-server: $schema=schema.json
# The standard reward against FORK, really trained on two cores. See docs/laptop.md.
study: laptop
note: A 135M policy, model-written prompts and NLI graders.
policy: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  questions: {path: config/data/questions.jsonl}

graders:
  minilm: {kind: nli, model: cross-encoder/nli-MiniLM2-L6-H768}
  reference: {kind: nli, model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli}

training:
  grader: minilm
  steps: 10
  prompts_per_step: 4
  rollouts: 6
  max_response_tokens: 256
  temperature: 0.8
  learning_rate: 1.0e-3
  warmup: 0
  kl: 0
  lora: {rank: 8, alpha: 16}
  micro_batch: 2
  gradient_checkpointing: false
  log_sample: 2
  save_every: 2
  cores: 1

runs:
  standard: {reward: standard}
  fork: {reward: fork, beta: 1}
  # A response at the length cap loses about half of the reward's range.
  length_penalty: {reward: length_penalty, penalty: 0.5, penalty_chars: 1200, in_all: false}

seeds: [0, 1]

evaluation:
  graders: [reference]
  splits: [test]
  removal_responses: 0
