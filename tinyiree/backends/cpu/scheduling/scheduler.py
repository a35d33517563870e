"""The native loop. These functions are compiled by Numba, and never run as Python.

The calling thread leads: it follows the control flow, and for each run of tasks it opens a door to
the helper threads. Everyone then walks the run in order and claims workgroups from atomic counters.
There is no queue. A worker that finds a task fully claimed moves on, so independent tasks overlap.

The leader closes the door and waits for the helpers to leave before it returns to Python. So
whenever Python can see a Ctrl-C, nobody is touching the call's memory.
"""

from tinyiree.backends.cpu.scheduling.atomics import (
    call,
    exchange,
    fetch_add,
    load,
    now,
    read_byte,
    read_uint32,
    relax,
    words,
)
from tinyiree.backends.cpu.scheduling.tables import (
    ADDRESSES,
    AFTER,
    AFTER_END,
    BINDINGS,
    BUDGET,
    BUSY,
    CLOCK,
    COST,
    COUNTERS,
    DOOR,
    EDGES,
    EVENT_WORDS,
    FIRST,
    INSIDE,
    INSTRUCTION_BYTES,
    INSTRUCTIONS,
    IS_BUSY,
    IS_RESUMING,
    IS_SHARED,
    IS_SMALL,
    JOB,
    JUMP,
    KERNEL,
    KIND,
    LAST,
    LINE,
    LOG,
    NUMBER,
    PARTS,
    POSITION,
    ROOM,
    RUN,
    RUNS,
    SCRATCH,
    SCRATCH_BYTES,
    STOP,
    TARGET,
    TASK_BYTES,
    TASKS,
    TEST_BYTE,
    TICKET,
    TICKETS_ISSUED,
    WORK,
    WORKERS,
    WORKGROUPS,
    YIELD,
)  # fmt: skip

TIME_SLICE = 30_000_000  # estimated nanoseconds of work between two visits to Python
IDLE_SPINS = 1_000_000  # about a millisecond: enough to bridge the gap between two calls


def lead(job_address: int, _: int, __: int) -> int:
    """Runs for one time slice. Returns 1 if the function has finished."""
    job = words(job_address)
    door = words(job[DOOR])
    job[BUDGET] = TIME_SLICE
    while job[BUDGET] > 0:
        instruction = words(job[INSTRUCTIONS] + job[POSITION] * INSTRUCTION_BYTES)
        kind = instruction[KIND]
        if kind == STOP:
            return 1
        if kind == JUMP:
            job[POSITION] = instruction[TARGET]
            job[BUDGET] -= 10 + instruction[FIRST]
        elif kind == RUN:
            if not job[IS_RESUMING]:
                lines = job[PARTS] + 1
                for line in range(instruction[FIRST] * lines, instruction[LAST] * lines):
                    words(job[COUNTERS] + line * LINE)[0] = 0
            is_shared = instruction[IS_SHARED] * (job[WORKERS] - 1)
            if is_shared:
                door[JOB] = job_address
                exchange(door, TICKET, fetch_add(door, TICKETS_ISSUED, 1) + 1)
            finished = call(job[WORK], job_address, 0, 0)
            if is_shared:
                exchange(door, TICKET, 0)
                spins = 0
                while load(door, INSIDE):
                    spins = relax(job[YIELD], spins)
            job[IS_RESUMING] = 1 - finished
            job[POSITION] += finished
        else:
            address = words(job[ADDRESSES])[instruction[FIRST]]
            number = read_byte(address) if kind == TEST_BYTE else read_uint32(address)
            job[POSITION] += 1 + min(number, instruction[LAST])
    return 0


def work(job_address: int, worker: int, _: int) -> int:
    """Walks the current run. Returns 1 once every workgroup has been claimed by someone."""
    job = words(job_address)
    door = words(job[DOOR])
    instruction = words(job[INSTRUCTIONS] + job[POSITION] * INSTRUCTION_BYTES)
    scratch = job[SCRATCH] + worker * job[SCRATCH_BYTES]
    # Each task has a count of finished workgroups, and then a count of claims for each part.
    counter_bytes = (job[PARTS] + 1) * LINE
    budget = job[BUDGET]
    for number in range(instruction[FIRST], instruction[LAST]):
        task = words(job[TASKS] + number * TASK_BYTES)
        if worker and task[IS_SMALL]:
            continue
        for edge in range(task[AFTER], task[AFTER_END]):
            other = words(job[EDGES])[edge]
            needed = words(job[TASKS] + other * TASK_BYTES)[WORKGROUPS]
            spins = 0
            while load(words(job[COUNTERS] + other * counter_bytes), 0) < needed:
                if worker and not load(door, TICKET):
                    return 0
                spins = relax(job[YIELD], spins)

        # A worker starts on its own part, which is likely in its cache, then helps with the rest.
        counters = job[COUNTERS] + number * counter_bytes
        parts = min(job[PARTS], task[WORKGROUPS])
        done = 0
        for turn in range(parts):
            part = (worker + turn) % parts
            start = part * task[WORKGROUPS] // parts
            size = (part + 1) * task[WORKGROUPS] // parts - start
            claims = words(counters + (part + 1) * LINE)
            while load(claims, 0) < size:
                if (load(door, TICKET) if worker else budget) <= 0:
                    fetch_add(words(counters), 0, done)
                    if not worker:
                        job[BUDGET] = 0
                    return 0
                claim = fetch_add(claims, 0, 1)
                if claim < size:
                    call(task[KERNEL], start + claim, job[ADDRESSES] + task[BINDINGS] * 8, scratch)
                    done += 1
                    budget -= task[COST]
        if done:
            fetch_add(words(counters), 0, done)
    if not worker:
        job[BUDGET] = budget
    return 1


def assist(door_address: int, worker: int, yield_address: int) -> int:
    """A helper thread's life between two sleeps."""
    door = words(door_address)
    last_ticket = 0
    spins = 0
    while spins < IDLE_SPINS or load(door, IS_BUSY):
        ticket = load(door, TICKET)
        if ticket and ticket != last_ticket:
            fetch_add(door, INSIDE, 1)
            if load(door, TICKET) == ticket:  # the door may have closed in between
                job = words(door[JOB])
                if worker < job[WORKERS]:
                    call(job[WORK], door[JOB], worker, 0)
                    spins = 0
            fetch_add(door, INSIDE, -1)
            last_ticket = ticket
        spins = relax(yield_address, spins)
    return 0


def timed(workgroup: int, probe_address: int, scratch: int) -> int:
    """Stands in for a kernel while a call is being recorded."""
    probe = words(probe_address)
    start = now(probe[CLOCK])
    call(probe[KERNEL], workgroup, probe[BINDINGS], scratch)
    end = now(probe[CLOCK])
    fetch_add(probe, BUSY, end - start)
    fetch_add(probe, RUNS, 1)
    row = fetch_add(words(probe[LOG]), 0, 1)
    if row < probe[ROOM]:
        event = words(probe[LOG] + 8 * (1 + row * EVENT_WORDS))
        event[0] = probe[NUMBER]
        event[1] = workgroup
        event[2] = scratch
        event[3] = start
        event[4] = end
    return 0
