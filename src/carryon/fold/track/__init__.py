"""The Tracker: reads the steps since the last fold, and proposes what the records should now say."""

from carryon.checkpoint.pool import Discard
from carryon.core.paths import Paths
from carryon.core.records import Records
from carryon.fold.job import Job
from carryon.fold.track import guides, states, words
from carryon.fold.track.tracker import track_step
from carryon.fold.track.tracking import Tracking

POOL_REACH = 300_000  # tokens of history from which a lost pool is rebuilt
QUESTION_REACH = 50  # steps before the last fold in which an unanswered question is looked for


def track(job: Job) -> Tracking:
    steps, pool, tracked = job.steps, job.pool, job.lineage.tracked
    reach, first_pooled = POOL_REACH, len(steps)
    while first_pooled > pool.through and reach > 0:
        first_pooled -= 1
        reach -= steps[first_pooled].tokens
    if not pool.paths or pool.through != tracked:
        pool.paths = Paths.of(job.workspace, job.lineage.records)
    pool.paths.start = states.working_folder(job.lineage.records)
    shell = job.tools.shell_after(steps, tracked)
    tracking = Tracking(job.lineage.records, pool, pool.paths, shell)
    if first_pooled < tracked:  # after a restart or a rewind, the records are ahead of the pool
        scratch = Tracking(Records(), pool, pool.paths, job.tools.shell_after(steps, first_pooled))
        for step in steps[first_pooled:tracked]:
            track_step(scratch, step, job.tools)
    for step in steps[max(tracked - QUESTION_REACH, 0) : tracked]:
        words.remember(tracking, step)
    for step in steps[tracked:]:
        tracking.pool = pool if step.number > first_pooled else Discard()
        track_step(tracking, step, job.tools)
    guides.keep(tracking)
    pool.through = len(steps)
    pool.trim()
    return tracking
