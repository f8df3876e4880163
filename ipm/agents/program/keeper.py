"""Runs one program, and sees that nothing it starts outlives it or ipm: keeper.py LIFELINE FOLDER PROGRAM ARGUMENT...

LIFELINE is a pipe's descriptor. Its other end closes when ipm ends the trial, and also when ipm is killed.
FOLDER is the trial's own, and is removed if ipm is no longer there to do it.
This file is run alone, once a trial, so it imports as little as it can.
"""

import _thread
import os
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 126


def main() -> None:
    lifeline, folder, arguments, parent = int(sys.argv[1]), sys.argv[2], sys.argv[3:], os.getppid()
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":  # orphans then come to this process, even those that left the program's group
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        program = os.posix_spawn(arguments[0], arguments, os.environ, setpgroup=0, setsigdef=ignored_by_python)
    except OSError as error:
        print(
            f"it could not be started ({error.strerror}); give it a #! line, or name its interpreter", file=sys.stderr
        )
        os._exit(CANNOT_START)
    _thread.start_new_thread(lambda: (os.read(lifeline, 1), _kill(-program), _kill(program)), ())
    while (ended := os.wait())[0] != program:
        pass
    _kill(-program)
    _kill_orphans()
    if os.getppid() != parent or not os.WIFEXITED(ended[1]):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


def _kill_orphans() -> None:
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                if not [child for child in _children() if _kill(child)]:
                    return
                os.wait()
    except ChildProcessError:
        return


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _kill(process_or_group: int) -> bool:
    try:
        os.kill(process_or_group, signal.SIGKILL)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    main()
