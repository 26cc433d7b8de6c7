# Snakemake reads this by itself. Markers are named for the settings that decide their results,
# so its other triggers could only start jobs with nothing to do.
rerun-triggers: [mtime, params]
