"""What the host and a worker say to each other. This file is copied into both sandboxes, so it imports no ipm.

A job is a JSON list. Its answer is lines of JSON, `[kind, content]`, and a word on how its process ended.
"""

import struct

# Bytes in the job; whether a candidate runs beside it; seconds for a test, for all its tests, and on the wall clock.
REQUEST = struct.Struct("!I?ddd")
# Bytes in the lines; the ending; seconds used; whether the worker must be replaced.
REPLY = struct.Struct("!I32sd?")

MEMORY_BYTES = 512 * 2**20
OUTPUT_BYTES = 2**20
RESULT_BYTES = 8 * 2**20
REPLY_BYTES = 3 * RESULT_BYTES
REPLY_LINES = 10_000
PROCESSES = 64
TICK_SECONDS = 0.05

# Kinds of line.
VALUE = "value"
FAILED = "failed"
LACKS = "lacks"  # the name of a module that could not be imported, or THREADS
FAULT = "fault"  # the assert program is itself at fault
PRINTED = "printed"
LAST_LINE = "last line"  # of the error that ended a script
PAUSED = "paused"  # the remaining tests need a new process

THREADS = "threads"
STARVED = "starved"  # an ending: the wall clock ran out before the CPU time did

# Reasons for failure, beside "raised" and the name of a built-in exception.
TIMEOUT = "timeout"
TOTAL_TIMEOUT = "total time limit"
MEMORY = "memory limit"
PROCESS_LIMIT = "process limit"
OUTPUT = "output limit"
RECURSION = "recursion limit"
RESULT_LIMIT = "result too large"
INPUT = "read input"
EXITED = "exited"
CRASHED = "crashed"
SYNTAX = "syntax error"
NO_FUNCTION = "function not defined"
ASSERTION = "assertion failed"

ENDINGS = frozenset({TIMEOUT, TOTAL_TIMEOUT, MEMORY, PROCESS_LIMIT, RECURSION, EXITED, CRASHED})
REASONS = ENDINGS | {OUTPUT, RESULT_LIMIT, INPUT, SYNTAX, NO_FUNCTION, ASSERTION}
