"""What a device reports of one timed call."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recording:
    """Tasks are numbered as `all_tasks` lists them. Times are in nanoseconds."""

    busy: np.ndarray  # for each task: the time of all its workgroups together
    workgroups: np.ndarray  # for each task: how many were run
    events: np.ndarray  # a row for each workgroup: task, workgroup, worker, start, end
    workers: int  # how many could have taken part
