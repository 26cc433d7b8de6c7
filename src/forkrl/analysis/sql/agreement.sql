-- For each pair of graders and each prompt, the sums that agreement and Pearson's r are made of.
with shown as materialized (
    select response_id, grader, dataset, split, prompt_id, recall, precision, f1
    from evaluated
    where in_table and method = 'direct' and list_contains($runs, run) and list_contains($graders, grader)
),
units as materialized (
    from outside_training.unit_grades semi join shown using (response_id, grader) where method = 'direct'
),
verdicts as materialized (
    select dataset, split, prompt_id, v.*, list_position($graders, grader) as place
    from (
        select response_id, grader, 'coverage' as judgment, criterion as item, met::double as value
        from outside_training.criterion_grades
        union all
        select response_id, grader, 'necessity', unit, necessary::double from units
        union all
        select response_id, grader, 'correctness', unit, (correctness in ('correct', 'no_claim'))::double
        from units
        union all
        select response_id, grader, judgment, 0, value
        from shown unpivot (value for judgment in (recall, precision, f1))
        union all
        select response_id, grader, judge, 0, list_position(['loss', 'tie', 'win'], outcome) from comparisons
    ) v
    join shown using (response_id, grader)
    where value is not null
),
prompts as (
    select
        a.dataset, a.split, a.grader, b.grader as other, judgment, a.prompt_id,
        [
            count(*), sum(a.value), sum(b.value), sum(a.value ** 2), sum(b.value ** 2), sum(a.value * b.value),
            count(*) filter (a.value = b.value)
        ] as sums
    from verdicts a
    join verdicts b using (response_id, judgment, item)
    where a.place < b.place
    group by a.dataset, a.split, a.grader, b.grader, judgment, a.prompt_id
)
select dataset, split, grader, other, judgment, list(sums order by prompt_id) as sums
from prompts
group by dataset, split, grader, other, judgment
