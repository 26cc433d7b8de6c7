CORES ?= 2
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test test-vllm test-slurm bench bench-quick

demo: .venv/ready
	snakemake --cores $(CORES) --quiet rules reason host -- all
	@cat results/demo/tables/questions.md
	@echo "The full report is results/demo/report.html"

test: .venv/ready
	ruff check .
	ruff format --check .
	mypy
	OMP_NUM_THREADS=1 pytest --numprocesses $(CORES) --dist loadfile

test-vllm: .venv/ready
	pytest -m vllm

test-slurm: .venv/ready
	pytest -m slurm

bench bench-quick: .venv/ready
	uv pip install --quiet --python .venv -e ".[bench]"
	python scripts/bench $(if $(findstring quick,$@),--quick) $(BENCH_ARGS)

.venv/ready: pyproject.toml envs/cpu.txt scripts/setup.sh
	scripts/setup.sh
	touch $@
