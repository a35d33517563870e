"""The native loop. These functions are compiled by Numba, and never run as Python.

The calling thread leads: it follows the control flow, and for each block of tasks it opens a door
to the helper threads. Everyone then walks the tasks in order and claims workgroups from atomic
counters. There is no queue. A worker that finds a task fully claimed moves on, so independent tasks
overlap.

The leader closes the door and waits for the helpers to leave before it returns to Python. So
whenever Python can see a Ctrl-C, nobody is touching the call's memory.

Each function is compiled alone, so one calls another by its address: `call(job.work, ...)`.
"""

from tinyiree.backends.cpu.scheduling.atomics import (
    call,
    exchange,
    fetch_add,
    load,
    now,
    read_unsigned,
    spin,
)
from tinyiree.backends.cpu.scheduling.tables import Door, Job, Probe

TIME_SLICE = 30_000_000  # estimated nanoseconds of work between two visits to Python
IDLE_TIME = 1_000_000  # nanoseconds: enough to bridge the gap between two calls


def lead(job: Job, door: Door, is_first_slice: int) -> int:
    """Runs for one time slice. Returns 1 if the function has finished."""
    if is_first_slice:
        job.block = job.entry
    job.budget = TIME_SLICE
    while job.budget > 0:
        block = job.block
        if block.is_shared:
            door.job = job
            door.tickets_issued += 1
            exchange(door.ticket, door.tickets_issued)
        is_finished = call(job.work, job, door, 0)
        if block.is_shared:
            exchange(door.ticket, 0)
            spins = 0
            while load(door.inside):
                spins = spin(spins, door.patience)
        if not is_finished:
            return 0  # out of time. The counters say where the next slice is to go on
        if not block.successor_count:
            return 1

        choice = read_unsigned(block.bindings[0], block.choice_bytes) if block.choice_bytes else 0
        job.block = block.successors[min(choice, block.successor_count - 1)]
        job.budget -= block.cost
        # Counters are reset on the way into a block. That is why the entry block has no tasks.
        for task in job.block.tasks:
            task.finished.value = 0
            for part in task.parts:
                part.claimed.value = 0
    return 0


def work(job: Job, door: Door, worker: int) -> int:
    """Walks the current block. Returns 1 once every workgroup has been claimed by someone."""
    scratch = job.scratch + worker * job.scratch_bytes
    is_helper = worker > 0
    budget = job.budget
    for task in job.block.tasks:
        if is_helper and task.is_small:
            continue
        for other in task.after:
            spins = 0
            while load(other.finished) < other.workgroups:
                if is_helper and not load(door.ticket):
                    return 0
                spins = spin(spins, door.patience)

        # A worker starts on its own part, which is likely in its cache, then helps with the rest.
        done = 0
        for turn in range(task.part_count):
            part = task.parts[(worker + turn) % task.part_count]
            while load(part.claimed) < part.size:
                must_stop = not load(door.ticket) if is_helper else budget <= 0
                if must_stop:
                    fetch_add(task.finished, done)
                    return 0
                claim = fetch_add(part.claimed, 1)
                if claim < part.size:
                    call(task.kernel, part.start + claim, task.bindings, scratch)
                    done += 1
                    budget -= task.cost
        if done:
            fetch_add(task.finished, done)
    if not is_helper:
        job.budget = budget
    return 1


def assist(door: Door, worker: int, _: int) -> int:
    """A helper thread's life between two sleeps."""
    last_ticket = 0
    last_work = now()
    spins = 0
    # Reading the clock is slow, so it is done only when `spin` has started counting anew.
    while spins or load(door.is_busy) or now() - last_work < IDLE_TIME:
        ticket = load(door.ticket)
        if ticket and ticket != last_ticket:
            fetch_add(door.inside, 1)
            # The door may have closed in between.
            if load(door.ticket) == ticket and worker < door.job.workers:
                call(door.job.work, door.job, door, worker)
            fetch_add(door.inside, -1)
            last_ticket = ticket
            last_work = now()
        spins = spin(spins, door.patience)
    return 0


def timed(workgroup: int, probe: Probe, scratch: int) -> int:
    """Stands in for a kernel while a call is being recorded."""
    start = now()
    call(probe.kernel, workgroup, probe.bindings, scratch)
    end = now()
    fetch_add(probe.busy, end - start)
    fetch_add(probe.runs, 1)
    log = probe.log
    row = fetch_add(log.count, 1)
    if row < log.room:
        log.tasks[row] = probe.task
        log.workgroups[row] = workgroup
        log.scratches[row] = scratch
        log.starts[row] = start
        log.ends[row] = end
    return 0
