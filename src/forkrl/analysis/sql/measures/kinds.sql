-- A criterion with negative points is satisfied when it is not met. An empty response satisfies nothing,
-- as in recall, and a criterion worth no points does not count.
select
    e.response_id, e.grader, c.kind as measure,
    count(*) filter (g.met = (c.weight > 0)) as total, count(*) as count, bool_or(e.recall is null) as failed
from evaluated e
join criteria c using (prompt_id)
left join outside_training.criterion_grades g using (response_id, grader, criterion)
where e.in_table and e.method = 'direct' and c.kind is not null and c.weight <> 0
group by e.response_id, e.grader, c.kind
