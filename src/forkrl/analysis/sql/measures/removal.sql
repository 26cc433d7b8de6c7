select
    response_id, grader, ranking || '_' || round(removed * 10)::int as measure,
    recall as total, 1 as count, recall is null as failed
from removals
