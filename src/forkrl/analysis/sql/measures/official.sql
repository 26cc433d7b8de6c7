select response_id, grader, 'score' as measure, score as total, 1 as count, score is null as failed
from official_scores
