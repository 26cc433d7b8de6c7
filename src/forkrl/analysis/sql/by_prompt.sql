-- A file in measures/ gives rows of (response_id, grader, measure, total, count, failed).
with prompts as (
    select
        run, step, dataset, split, grader, measure, prompt_id,
        coalesce(sum(total) filter (not failed), 0)::double as total,
        coalesce(sum(count) filter (not failed), 0)::double as count,
        count(*) filter (not failed)::double as answered, count(*) filter (failed)::double as failed
    from ({measures})
    join (select distinct response_id, run, step, dataset, split, prompt_id from evaluated where {scope})
        using (response_id)
    group by run, step, dataset, split, grader, measure, prompt_id
)
select
    run, step, dataset, split, grader, measure,
    list(prompt_id order by prompt_id), list(total order by prompt_id), list(count order by prompt_id),
    list(answered order by prompt_id), list(failed order by prompt_id)
from prompts
group by run, step, dataset, split, grader, measure
