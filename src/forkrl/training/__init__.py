"""Training one run with GRPO, so that it survives being stopped at any point."""
