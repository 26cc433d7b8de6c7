# yaml-language-server: $schema=schema.json
# The study of arXiv:2610.33512. Training settings that are left out default to the paper's.
study: paper
policy: Qwen/Qwen2.5-7B-Instruct
compare_with_paper: true

data:
  medical: {source: rubrichub_medical, also_test_on: [healthbench]}
  science: {source: rubrichub_science, also_test_on: [researchqa]}
  healthbench: {source: healthbench}
  researchqa: {source: researchqa}

graders:
  # The paper's training grader. Its other four candidates are not known, so these are our choice.
  qwen3.6-35b:
    model: Qwen/Qwen3.6-35B-A3B-FP8
    extra_body: &no_thinking {chat_template_kwargs: {enable_thinking: false}}
  qwen3.6-35b-fast: {model: Qwen/Qwen3.6-35B-A3B-FP8, protocol: fast, extra_body: *no_thinking}
  qwen3-32b: {model: Qwen/Qwen3-32B-FP8, extra_body: *no_thinking}
  qwen3-30b: {model: Qwen/Qwen3-30B-A3B-Instruct-2507-FP8}
  qwen2.5-14b: {model: Qwen/Qwen2.5-14B-Instruct}
  # The paper's reference grader. The other two references are our choice. All read OPENAI_API_KEY.
  reference: &openai
    model: gpt-5.4-2026-03-05
    base_url: https://api.openai.com/v1
    reasoning_effort: low
    temperature: null
    context_tokens: 128000
  gpt-5.1: {<<: *openai, model: gpt-5.1}
  gpt-5: {<<: *openai, model: gpt-5}

selection:
  candidates: [qwen3.6-35b, qwen3.6-35b-fast, qwen3-32b, qwen3-30b, qwen2.5-14b]
  references: [reference, gpt-5.1, gpt-5]

training: {gpus: 4, grader_gpus: 4}

runs:
  standard: {reward: standard}
  universal: {reward: universal}
  reweighted: {reward: reweighted}
  online_rubrics: {reward: online_rubrics}
  holistic: {reward: holistic}
  generic_criteria: {reward: generic_criteria}
  offline_criteria: {reward: offline_criteria}
  online_criteria: {reward: online_criteria}
  fork: {reward: fork}
  # Ablations: aggregation, then units.
  fork_mean: {reward: fork, aggregation: mean}
  fork_b1.25: {reward: fork, beta: 1.25}
  fork_b2: {reward: fork, beta: 2}
  generic_criteria_lines: {reward: generic_criteria, units: lines}
  # Our own control, which the paper lacks.
  length_penalty: {reward: length_penalty}
  science_standard: {reward: standard, data: science}
  science_universal: {reward: universal, data: science}
  science_fork_b1.25: {reward: fork, beta: 1.25, data: science}

evaluation:
  graders: [reference]
  curve_every: 25
