# snakemake --profile slurm all        (docs/cluster.md)

default-resources:
  # Your site's settings. Uncomment those that it needs.
  # slurm_partition: gpu
  # slurm_account: my-account
  # gpu_model: h100

  # A job's GPUs must all be on one node.
  nodes: 1

executor: slurm
# A --configfile on the command line replaces this one.
configfile: config/paper.yaml
# Jobs in the queue at once, and light jobs at once on the login node.
jobs: 32
local-cores: 4

# A training job saves and fails when its wall time is near or it is cancelled. Each retry goes on from there.
retries: 10
# After pre-emption or a node's failure, SLURM queues the job again by itself.
slurm-requeue: true
# One run's failure does not hold up the others.
keep-going: true
# A job that was cut off with Snakemake itself is run again, and keeps its finished work.
rerun-incomplete: true
# Seconds for a compute node's files to show on the login node.
latency-wait: 120
