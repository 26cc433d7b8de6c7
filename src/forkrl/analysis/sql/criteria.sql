-- A kind given with the data stands. The others are a grader's.
select c.* replace (coalesce(c.kind, typed.kind) as kind)
from ({stored}) c
left join (
    select prompt_id, criterion, arg_min(kind, grader) as kind from ({types}) group by all
) typed using (prompt_id, criterion)
