"""taskloop's side of load.py."""

import taskloop

app = taskloop.App(queue="load")
handles = []


@app.task()
def noop(path: str, width: int) -> None:
    pass


def submit_one(payload):
    handles.append(noop.submit(**payload))


def submit_many(payload, count):
    handles.extend(app.submit_all(noop.call(**payload) for _ in range(count)))


def finish(slots):
    """They start in order, so only the last that fit in the slots can end last."""
    app.results(sorted(handles, key=lambda handle: handle.id)[-slots:])
    handles.clear()
