select response_id, grader, judge || '_' || name as measure, total, count, outcome is null as failed
from comparisons, lateral (
    values
        ('wins', (outcome = 'win')::int, (outcome <> 'tie')::int),
        ('ties', (outcome = 'tie')::int, 1),
        ('flips', (not orders_agree)::int, 1)
) measures(name, total, count)
