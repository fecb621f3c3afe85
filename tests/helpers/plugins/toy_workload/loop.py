import time

from armbench.worker import loop


def run(model, seconds, at_least, tally):
    start = time.perf_counter()
    loop.run(model, seconds, at_least, tally)
    return {"rate": tally.count / (time.perf_counter() - start)}
