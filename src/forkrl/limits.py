"""Sizes past which input is refused. Each is far above what the public data sets hold."""

MAX_RESPONSE_CHARS = 200_000
MAX_UNITS = 2_048
MAX_CRITERIA = 512
MAX_TASK_CHARS = 1_000_000
