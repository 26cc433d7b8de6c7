-- A pair needs both orders. Without them it has no outcome: a failure is never a tie.
with orders as (
    select *, case winner when 'policy' then 1 when 'base' then -1 when 'tie' then 0 end as vote
    from preferences
),
pairs as (
    select
        response_id, base_response_id, grader, judge,
        count(distinct shown_first) filter (vote is not null) = 2 as complete,
        case judge
            when 'ratings' then sum(coalesce(ratings.overall - base_ratings.overall, vote))
            else case when min(vote) = max(vote) then min(vote) else 0 end
        end as lead,
        min(vote) = max(vote) as agree
    from orders
    group by response_id, base_response_id, grader, judge
)
select
    response_id, base_response_id, grader, judge,
    case when not complete then null when lead > 0 then 'win' when lead < 0 then 'loss' else 'tie' end as outcome,
    case when complete then agree end as orders_agree
from pairs
