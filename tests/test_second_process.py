import os
import sys
import time

import psutil
import pytest

from job import started, wait_until
from knntune.halting import attempt
from knntune.second_process import SecondProcess


def test_jobs_run_there_once_it_is_started_and_here_after_a_failure():
    with SecondProcess() as second:
        assert second.submit(os.getpid)() == os.getpid()
        second.start("json")
        printing, there = second.submit(print, "This is no answer."), second.submit(os.getpid)
        assert there() != os.getpid() and printing() is None
        with pytest.raises(ValueError, match="invalid literal"):
            second.submit(int, "one")()
        assert second.submit(os.getpid)() == os.getpid()


def test_a_job_that_is_called_off_holds_up_no_other():
    with SecondProcess() as second:
        second.start()
        pid = second.submit(os.getpid)()
        assert attempt(second.submit(time.sleep, 600), lambda: True) is None
        assert not psutil.pid_exists(pid) and second.submit(abs, -3)() == 3


def test_it_ends_when_the_run_is_killed(tmp_path):
    script = """
import os, time
from knntune.second_process import SecondProcess
(second := SecondProcess()).start()
print(second.submit(os.getpid)(), flush=True)
time.sleep(600)
"""
    with started(tmp_path, sys.executable, "-c", script, stdout=-1) as run:
        second = psutil.Process(int(run.stdout.readline()))
    wait_until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE, 30)
    assert run.returncode < 0
