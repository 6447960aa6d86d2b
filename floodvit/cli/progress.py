"""Show how far a job has got: a bar on a terminal, and a line at each quarter in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress(subject: str) -> Iterator[Callable[[str, float], None]]:
    if not sys.stdout.isatty():
        shown = set()

        def log(stage: str, done: float) -> None:
            if (step := (stage, int(done * 4))) not in shown:
                shown.add(step)
                print(f"{subject}: {stage}" + (f" {done:.0%}" if done else ""))

        yield log
        return

    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, transient=True) as bar:
        task = bar.add_task(f"{subject}: opening", total=1)
        yield lambda stage, done: bar.update(task, description=f"{subject}: {stage}", completed=min(done, 0.999))
