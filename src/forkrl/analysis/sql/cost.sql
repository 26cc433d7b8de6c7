select
    stage, if(stage = 'train', run, null) as run, grader, count(*) as requests,
    count(*) filter (outcome <> 'ok') as failed_requests,
    sum(input_tokens) as input_tokens,
    sum(cached_tokens) / nullif(sum(input_tokens) filter (cached_tokens is not null), 0) as cache_hit_rate,
    sum(output_tokens) as output_tokens, sum(seconds) as seconds, sum(cost) as cost
from usage
where (usage.run is null or list_contains($runs, usage.run)) and list_contains($graders, grader)
group by all
order by 1, 2, 3
