import os

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import forkrl

rubrics = [{"criterion": "Advises rest", "points": 5}, {"criterion": "Advises antibiotics", "points": -3}]
data = Dataset.from_list(
    [{"prompt": [{"role": "user", "content": "What helps a cold?"}], "rubrics": rubrics}]
)
grader = forkrl.ChatGrader(os.environ["GRADER_MODEL"], base_url=os.environ["GRADER_URL"])
trainer = GRPOTrainer(
    os.environ.get("POLICY", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    reward_funcs=forkrl.trl_reward("fork", grader, beta=1.25),
    args=GRPOConfig("fork-policy", max_steps=2, max_completion_length=64, logging_steps=1, bf16=False),
    train_dataset=data,
)
trainer.train()
