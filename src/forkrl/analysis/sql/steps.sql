from steps where list_contains($runs, run) order by run, step
