-- Materialized, so that the filter runs on a few sums and not on tens of millions of requests.
with sums as materialized (
    select
        stage, run, grader, count(*) as requests, count_if(outcome <> 'ok') as failed_requests,
        sum(input_tokens) as input_tokens, sum(cached_tokens) as cached_tokens,
        sum(if(cached_tokens is null, 0, input_tokens)) as tokens_with_cache_count,
        sum(output_tokens) as output_tokens, sum(seconds) as seconds, sum(cost) as cost
    from usage
    group by all
)
select
    stage, if(stage = 'train', run, null) as run, grader, sum(requests) as requests,
    sum(failed_requests) as failed_requests, sum(input_tokens) as input_tokens,
    sum(cached_tokens) / nullif(sum(tokens_with_cache_count), 0) as cache_hit_rate,
    sum(output_tokens) as output_tokens, sum(seconds) as seconds, sum(cost) as cost
from sums
where (sums.run is null or list_contains($runs, sums.run)) and list_contains($graders, grader)
group by all
order by 1, 2, 3
