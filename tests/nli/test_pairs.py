import asyncio
import threading

from forkrl.grading.failures import attempt
from forkrl.grading.nli.pairs import POOLED_PAIRS, Pair, PairPool, Relation


class Counting:
    def __init__(self):
        self.batches = []
        self.open = threading.Event()
        self.open.set()

    def relate(self, pairs):
        self.batches.append(list(pairs))
        assert self.open.wait(10)
        return [None if pair.hypothesis == "long" else Relation(int(pair.premise), 0) for pair in pairs]


def pairs(*numbers):
    return [Pair(str(number), "fact") for number in numbers]


def ask(pool, *questions):
    async def run():
        return await asyncio.gather(*(attempt(pool.relate(question)) for question in questions))

    return asyncio.run(run())


def test_concurrent_questions_share_a_batch_and_each_gets_its_own_answers():
    model = Counting()
    answers = ask(PairPool(lambda: model), pairs(1, 2), pairs(3, 1), pairs(4))
    assert [[relation.entails for relation in answer] for answer in answers] == [[1, 2], [3, 1], [4]]
    assert model.batches == [pairs(1, 2, 3, 4)]


def test_recent_pairs_are_remembered_across_event_loops_and_old_ones_forgotten():
    model = Counting()
    pool = PairPool(lambda: model, remember=2)
    for question in (pairs(1, 2), pairs(1), pairs(3), pairs(1, 2)):
        ask(pool, question)
    assert model.batches == [pairs(1, 2), pairs(3), pairs(2)]


def test_a_flood_is_answered_in_bounded_batches():
    model = Counting()
    answers = ask(PairPool(lambda: model), *map(pairs, range(3 * POOLED_PAIRS)))
    assert [answer[0].entails for answer in answers] == list(range(3 * POOLED_PAIRS))
    assert list(map(len, model.batches)) == [POOLED_PAIRS] * 3


def test_a_statement_over_the_limit_fails_its_own_question_only():
    failed, answered = ask(PairPool(Counting), [Pair("1", "long")], pairs(2))
    assert failed.status == "over_limit"
    assert answered == [Relation(2, 0)]


def test_the_loop_runs_on_while_the_model_works_and_a_cancelled_question_is_dropped():
    model = Counting()
    model.open.clear()
    pool = PairPool(lambda: model)

    async def run():
        first = asyncio.ensure_future(pool.relate(pairs(1)))
        while not model.batches:
            await asyncio.sleep(0.001)
        second = asyncio.ensure_future(pool.relate(pairs(2)))
        await asyncio.sleep(0.001)
        second.cancel()
        await asyncio.wait([second])
        model.open.set()
        await first
        await pool.relate(pairs(3))

    asyncio.run(run())
    assert model.batches == [pairs(1), pairs(3)]
