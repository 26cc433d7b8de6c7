-- The base model's ratings are those that it got beside this response.
with rated as (
    select response_id, grader, '' as side, unnest(ratings) from preferences where judge = 'ratings'
    union all
    select response_id, grader, 'base_', unnest(base_ratings) from preferences where judge = 'ratings'
)
select
    response_id, grader, side || dimension as measure,
    avg(rating) as total, 1 as count, count(rating) < 2 as failed
from rated unpivot include nulls (rating for dimension in (columns(* exclude (response_id, grader, side))))
group by response_id, grader, side, dimension
