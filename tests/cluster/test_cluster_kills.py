from benchmarks.kills import SAVING, TOLERANCE, WRITING, kill_and_resume


def test_a_run_killed_while_it_writes_ends_with_the_uninterrupted_result(tmp_path):
    kills, gap = kill_and_resume(tmp_path, [SAVING, WRITING], most_ranks=1, seed=0, cold=False)
    assert kills > 0
    assert gap < TOLERANCE
