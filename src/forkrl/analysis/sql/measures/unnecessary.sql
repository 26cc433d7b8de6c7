select
    response_id, grader, method as measure,
    count(*) filter (not u.necessary) as total, count(u.necessary) as count, bool_or(e.recall is null) as failed
from evaluated e
left join outside_training.unit_grades u using (response_id, grader, method)
where e.in_table
group by response_id, grader, method
