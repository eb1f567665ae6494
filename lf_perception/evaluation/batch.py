"""Many inputs at once. Each result is stored as it comes, so that an interrupted run resumes."""

import sys

from tqdm import tqdm

from lf_perception.errors import InputError, LfpError
from lf_perception.evaluation.executors import run_all
from lf_perception.evaluation.jobs import RESULT, Job
from lf_perception.evaluation.outcome import Outcome
from lf_perception.imaging.files import write_whole


def _resumed(jobs: list[Job], force: bool) -> dict[str, Outcome]:
    """What need not be run: results that are stored, and inputs that cannot even start."""
    done = {}
    for job in jobs:
        try:
            if force:  # Now, so that this run too can be resumed.
                (job.folder / RESULT).unlink(missing_ok=True)
            fingerprint, stored = job.fingerprint, job.stored()
        except (LfpError, OSError) as error:
            done[job.name] = Outcome(job.name, error=str(error))
            continue
        if stored and stored.fingerprint != fingerprint:
            raise InputError(
                f"{job.out} holds results for {job.name} from other settings, files or software. "
                "Choose another --out, or add --force to replace them."
            )
        done |= {job.name: stored} if stored else {}
    return done


def evaluate_all(jobs: list[Job], force: bool, processes: int, cluster: str) -> list[Outcome]:
    """In the order of the jobs. A single one runs in this process, and shows its frames' progress."""
    done = _resumed(jobs, force)
    if kept := sum(not outcome.error for outcome in done.values()):
        print(f"Keeping {kept} of {len(jobs)} results from an earlier run.", file=sys.stderr)
    left = [job for job in jobs if job.name not in done]
    alone = len(jobs) == 1 and not cluster
    finished = ((job, job.run(progress=True)) for job in left) if alone else run_all(Job.run, left, processes, cluster)
    for job, result in tqdm(finished, "evaluating", len(left), leave=False, unit=" inputs", disable=alone):
        done[job.name] = (
            result if isinstance(result, Outcome) else Outcome(job.name, error=f"Its process failed: {result!r}")
        )
        if not done[job.name].error:
            write_whole(job.folder / RESULT, job.stored_text(done[job.name]))
    return [done[job.name] for job in jobs]
