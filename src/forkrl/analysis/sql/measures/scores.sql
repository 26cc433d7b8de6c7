select response_id, grader, measure, total, 1 as count, total is null as failed
from (
    select response_id, grader, recall, precision, f1, n_chars::double as n_chars
    from outside_training.scores
    where method = 'direct'
) unpivot include nulls (total for measure in (recall, precision, f1, n_chars))
