-- Lengths are banded by doubling, from 250 characters.
with grades as (
    select 'evaluation' as stage, grader, n_chars, status
    from evaluated
    where in_table and method = 'direct' and list_contains($graders, grader)
    union all
    select 'train', $training_grader, n_chars, status from rewards
)
select
    stage, grader, if(n_chars < 250, 0, (250 * 2 ** floor(log2(n_chars / 250)))::int) as shortest,
    status, count(*) as n
from grades
group by all
order by stage, grader, shortest, status
