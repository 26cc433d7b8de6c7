-- 95% percentile bootstrap over prompts, with the 10,000 draws that stats.py makes.
with responses as (
    select
        e.run, e.dataset, e.split, e.grader, e.prompt_id, e.recall, e.precision, e.f1, e.n_chars,
        c.judge, c.outcome
    from evaluated e
    left join (
        -- The ratings judge decides where both were asked.
        from comparisons qualify judge = max(judge) over (partition by grader)
    ) c using (response_id, grader)
    where e.in_table and e.method = 'direct'
),
by_prompt as (
    select
        run, dataset, split, grader, prompt_id, max(judge) as judge,
        count(*) as asked, count(recall) as graded, count(judge) - count(outcome) as uncompared,
        coalesce(sum(recall), 0) as recall, coalesce(sum(precision), 0) as precision,
        coalesce(sum(f1), 0) as f1, sum(n_chars) as chars,
        count(*) filter (outcome = 'win') as wins, count(*) filter (outcome = 'tie') as ties,
        count(*) filter (outcome in ('win', 'loss')) as decided
    from responses
    group by run, dataset, split, grader, prompt_id
),
cells as materialized (
    select
        row_number() over () as cell, run, dataset, split, grader, max(judge) as judge,
        count(*) as n_prompts, sum(asked)::bigint as n_responses, sum(asked - graded)::bigint as n_failed,
        sum(wins)::bigint as n_wins, sum(ties)::bigint as n_ties, sum(decided - wins)::bigint as n_losses,
        sum(uncompared)::bigint as n_failed_comparisons,
        sum(recall) / nullif(sum(graded), 0) as recall, sum(precision) / nullif(sum(graded), 0) as precision,
        sum(f1) / nullif(sum(graded), 0) as f1, sum(wins) / nullif(sum(decided), 0) as win_rate,
        sum(chars) / sum(asked) as n_chars,
        -- One prompt alone gives no interval.
        count(*) filter (graded > 0) > 1 as several_graded, count(*) filter (decided > 0) > 1 as several_decided,
        list(asked::double order by prompt_id) as all_asked, list(graded::double order by prompt_id) as all_graded,
        list(recall order by prompt_id) as all_recall, list(precision order by prompt_id) as all_precision,
        list(f1 order by prompt_id) as all_f1, list(chars::double order by prompt_id) as all_chars,
        list(wins::double order by prompt_id) as all_wins, list(decided::double order by prompt_id) as all_decided
    from by_prompt
    group by run, dataset, split, grader
),
slots as (
    select n_prompts, draw, unnest(range(n_prompts)) as slot
    from (select distinct n_prompts from cells), range(10000) draws(draw)
),
-- SplitMix32
mixed_0 as (select *, ((draw * n_prompts + slot + 1)::ubigint * 2654435769) & 4294967295 as x from slots),
mixed_1 as (select * replace ((xor(x, x >> 16) * 2246822507) & 4294967295 as x) from mixed_0),
mixed_2 as (select * replace ((xor(x, x >> 13) * 3266489909) & 4294967295 as x) from mixed_1),
picked as (
    select n_prompts, draw, (xor(x, x >> 16)::bigint * n_prompts) >> 32 as slot, count(*)::double as times
    from mixed_2
    group by all
),
draws as (
    select n_prompts, list(coalesce(times, 0) order by slot) as times
    from slots left join picked using (n_prompts, draw, slot)
    group by n_prompts, draw
),
sums as (
    select
        cell,
        list_dot_product(times, all_asked) as asked, nullif(list_dot_product(times, all_graded), 0) as graded,
        list_dot_product(times, all_recall) as recall, list_dot_product(times, all_precision) as precision,
        list_dot_product(times, all_f1) as f1, list_dot_product(times, all_chars) as chars,
        list_dot_product(times, all_wins) as wins, nullif(list_dot_product(times, all_decided), 0) as decided
    -- Not written as an equality, because a hash join would copy every list for every draw.
    from draws join cells on xor(draws.n_prompts, cells.n_prompts) = 0
),
bounds as (
    select
        cell,
        quantile_cont(recall / graded, [0.025, 0.975]) as recalls,
        quantile_cont(precision / graded, [0.025, 0.975]) as precisions,
        quantile_cont(f1 / graded, [0.025, 0.975]) as f1s,
        quantile_cont(wins / decided, [0.025, 0.975]) as win_rates,
        quantile_cont(chars / asked, [0.025, 0.975]) as lengths
    from sums
    group by cell
)
select
    run, if(run = 'base', 'base', runs.reward) as reward, runs.beta, runs.seed, dataset, split, grader,
    recall, precision, f1, win_rate, n_chars, n_failed,
    if(several_graded, recalls[1], null) as recall_low, if(several_graded, recalls[2], null) as recall_high,
    if(several_graded, precisions[1], null) as precision_low,
    if(several_graded, precisions[2], null) as precision_high,
    if(several_graded, f1s[1], null) as f1_low, if(several_graded, f1s[2], null) as f1_high,
    if(several_decided, win_rates[1], null) as win_rate_low,
    if(several_decided, win_rates[2], null) as win_rate_high,
    if(n_prompts > 1, lengths[1], null) as n_chars_low, if(n_prompts > 1, lengths[2], null) as n_chars_high,
    n_prompts, n_responses, judge, n_wins, n_ties, n_losses, n_failed_comparisons,
    if(run = 'base', 'base', runs.variant) as variant
from cells
left join bounds using (cell)
left join runs using (run)
order by dataset, split, grader, run <> 'base', run
