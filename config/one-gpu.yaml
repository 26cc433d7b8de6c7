# yaml-language-server: $schema=schema.json
# The standard reward against FORK on one GPU: a LoRA adapter, and graders that are hosted.
# This config has not been run. The policy is sized for 24 GB; with 80 GB, try Qwen/Qwen2.5-7B-Instruct.
#   forkrl plan config/one-gpu.yaml
#   snakemake --configfile config/one-gpu.yaml --cores 8 all
study: one-gpu
policy: Qwen/Qwen2.5-1.5B-Instruct

data:
  medical: {source: rubrichub_medical, train: 1600, dev: 100}

# Both read OPENAI_API_KEY. The prices, for a million tokens, are examples: put in your provider's.
graders:
  mini:
    model: gpt-4.1-mini
    base_url: https://api.openai.com/v1
    context_tokens: 128000
    price: {input: 0.4, cached: 0.1, output: 1.6}
  reference:
    model: gpt-4.1
    base_url: https://api.openai.com/v1
    context_tokens: 128000
    price: {input: 2, cached: 0.5, output: 8}

# The work stops, and keeps what it paid for, once the graders have cost this much.
spending_cap: 200

training:
  grader: mini
  gpus: 1
  lora: {rank: 16, alpha: 32}
  # An adapter needs about ten times the rate of full fine-tuning.
  learning_rate: 4.0e-5
  steps: 100
  prompts_per_step: 16
  rollouts: 8
  max_response_tokens: 1024
  save_every: 10
  log_sample: 4
  minutes: 480

runs:
  standard: {reward: standard}
  fork: {reward: fork}

evaluation:
  graders: [reference]
  splits: [dev]
