select
    r.run, r.step, p.dataset, p.split, r.prompt_id, s.*, r.finish_reason, p.in_curve,
    -- The tables are measured on these rows.
    coalesce(p.in_table and r.step = case when r.run = 'base' then 0 else runs.steps end, false) as in_table
from outside_training.scores s
join outside_training.responses r using (response_id)
join prompts p using (prompt_id)
left join runs using (run)
where r.stage = 'evaluation'
